export { clone } from './clones/clone.js';
export { quota } from './clones/quota.js';
export { control } from './control.js';
export { desk } from './desk.js';
export { experiment } from './experiment.js';
export { guard } from './guard.js';
