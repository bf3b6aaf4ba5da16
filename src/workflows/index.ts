export { clone } from './clones/clone.js';
export { quota } from './clones/quota.js';
export { control } from './control.js';
// Temporal's histories know this workflow as "desk".
export { question as desk } from './question.js';
export { experiment } from './experiment.js';
export { guard } from './guard.js';
