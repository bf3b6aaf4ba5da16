export { clone } from './clone.js';
export { quota } from './quota.js';
