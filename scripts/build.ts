// This script builds `dist/`: Smith's programs, and the workflow bundle, which would otherwise cost each worker seconds
// at its start.
import { rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build, type BuildOptions } from 'esbuild';

rmSync('dist', { recursive: true, force: true });

const OBJECT_HELPERS = './node_modules/@temporalio/common/lib/internal-workflow/objects-helpers.js';
/** The failsafe reads no alert source, so it never loads these. */
const MAIL_PACKAGES = ['imapflow', 'postal-mime', 'html-to-text'];

const common = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  alias: {
    // Its Node build reads the environment for every token.
    yaml: './node_modules/yaml/browser/index.js',
    // `envconfig` wants one helper, by paths that today's `common` no longer exports.
    '@temporalio/common/lib/internal-workflow': OBJECT_HELPERS,
    '@temporalio/common/lib/internal-workflow/objects-helpers': OBJECT_HELPERS,
  },
  // `envconfig` is not among these. Installed beside them, it would bring older copies of two of their packages.
  // Nor is `client`, whose hundreds of files are slow to load. It shares the largest part, `proto`, with the worker.
  external: ['activity', 'proto', 'testing', 'worker', 'workflow'].map((name) => `@temporalio/${name}`),
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
  logLevel: 'warning',
} satisfies BuildOptions;

await Promise.all([
  // Split at each lazy import, so that a command loads only what it uses.
  build({
    ...common,
    splitting: true,
    entryPoints: {
      smith: 'src/cli/main.ts',
      index: 'src/library/index.ts',
      'transient-engine': 'src/cli/transient-process.ts',
      'registry-parser': 'src/registry/parser-process.ts',
      'demo-service': 'src/demo/service-process.ts',
    },
  }),
  // Each in one file, so that it needs nothing more from the disk if Smith is removed or upgraded under it.
  build({
    ...common,
    external: [...common.external, '@temporalio/client', ...MAIL_PACKAGES],
    minify: true,
    entryPoints: { failsafe: 'src/run/failsafe-process.ts', drill: 'src/drills/drill-process.ts' },
  }),
]);

// Written last: its age tells the set-up script whether the build is current.
const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('src/workflows/index.ts'),
  payloadConverterPath: resolve('src/workflows/payload-converter.ts'),
  logger: new DefaultLogger('WARN'),
});
writeFileSync('dist/workflows.js', code);
