import { rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });

// One bundle, split at each lazy import, so that a command loads only what it uses.
await build({
  entryPoints: {
    smith: 'src/cli/main.ts',
    failsafe: 'src/run/failsafe-process.ts',
    'transient-engine': 'src/cli/transient-process.ts',
    'demo-service': 'src/demo/service/main.ts',
  },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Its Node build reads the environment for every token.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  external: ['@temporalio/*'],
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
  logLevel: 'warning',
});

// Written last: its age tells the set-up script whether the build is current.
const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('src/workflows/index.ts'),
  payloadConverterPath: resolve('src/workflows/payload-converter.ts'),
  logger: new DefaultLogger('WARN'),
});
writeFileSync('dist/workflows.js', code);
