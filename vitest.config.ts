import { defineConfig } from 'vitest/config';

/** These need a Temporal server, which Smith installs by itself. */
const ENGINE = 'test/**/*.temporal.test.ts';
/** These need other programs, root or a package registry, or take minutes. */
const LABS = process.env.CRASH === 'soak' ? 'test/labs/crash/soak.ts' : 'test/labs/**/*.test.ts';

export default defineConfig({
  test: {
    // Tests wait for conditions, so these limits only end a hang.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // Most files spend much of their time waiting.
    maxWorkers: 4,
    maxConcurrency: 3,
    setupFiles: 'test/support/own-state.ts',
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: [ENGINE, 'test/labs/**'] } },
      { extends: true, test: { name: 'engine', include: [ENGINE], exclude: ['test/labs/**'] } },
      { extends: true, test: { name: 'labs', include: [LABS], sequence: { groupOrder: 1 } } },
    ],
  },
});
