import { expect, test } from 'vitest';
import { waitingOf } from '../../src/cli/follow.js';

test.each([
  [{ drill: 'alert' }, 'Send the drill edge?'],
  [{}, 'Inject the fault into edge?'],
])('the approval prompt says what a yes does to %o', (card, question) => {
  const status = { phase: 'awaiting_approval', target: 'edge', preflight: { card } };
  expect(waitingOf(status as Parameters<typeof waitingOf>[0])).toMatchObject({ question });
});
