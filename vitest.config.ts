import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: [process.env.CRASH === 'soak' ? 'test/crash/soak.ts' : 'test/**/*.test.ts'],
    // Tests wait for conditions, so these limits only end a hang.
    testTimeout: 120_000,
    hookTimeout: 180_000,
    maxWorkers: 2,
    maxConcurrency: 3,
  },
});
