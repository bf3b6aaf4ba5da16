import { defineConfig } from 'vitest/config';

/** These need a Temporal server, which Smith installs by itself. */
const ENGINE = 'test/{clones,demo,engine,run,schedule}/**/*.test.ts';
/** These need only that too, but start so many processes that they take minutes. They run with the labs. */
const LONG = [
  'test/run/{approval,engines,game-day,secrets}.test.ts',
  'test/clones/{experiments,server}.test.ts',
  'test/schedule/runs.test.ts',
];
/** These need other programs, root or a package registry, or are long drills of load and crashes. */
const LABS = process.env.CRASH === 'soak' ? 'test/crash/soak.ts' : 'test/{crash,deploy,labs}/**/*.test.ts';

export default defineConfig({
  test: {
    // Tests wait for conditions, so these limits only end a hang.
    testTimeout: 120_000,
    hookTimeout: 180_000,
    // Most files spend much of their time waiting.
    maxWorkers: 4,
    maxConcurrency: 3,
    setupFiles: 'test/support/own-state.ts',
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: [ENGINE, 'test/{crash,deploy,labs}/**'] },
      },
      { extends: true, test: { name: 'engine', include: [ENGINE], exclude: LONG } },
      { extends: true, test: { name: 'labs', include: [LABS, ...LONG], maxWorkers: 2, sequence: { groupOrder: 1 } } },
    ],
  },
});
