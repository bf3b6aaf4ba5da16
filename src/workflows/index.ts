// This module lists the workflows that a worker runs.
export { clone } from './clone.js';
export { quota } from './quota.js';
export { control } from './control.js';
// Temporal's histories know this workflow as "desk".
export { question as desk } from './question.js';
export { experiment } from './experiment.js';
export { gameDay } from './game-day.js';
export { guard } from './guard.js';
export { zoneCall } from './zone-call.js';
