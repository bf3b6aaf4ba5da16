import { readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import js from '@eslint/js';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const TOP = dirname(fileURLToPath(import.meta.url));
const SRC = join(TOP, 'src');

/** The parts of `src/`. Each may import values from those before it, and types from any. */
const ORDER = [
  'shared',
  'platform',
  'sources',
  'rules/engines',
  'faults',
  'drills',
  'claims',
  'journal',
  'registry',
  'approvals',
  'evidence',
  'rules',
  'clones',
  'findings',
  'merge',
  'report',
  'run',
  'game-days',
  'schedules',
  'status',
  'client',
  'doctor',
  'enroll',
  'demo',
  'zones',
  'activities',
  'workflows',
  'worker',
  'library',
  'cli',
];

/** Whatever reads a target asks its zone instead, if it has one. So this one file of `zones/` is open to all. */
const ZONE_LINK = '/zones/link.js';

const partOf = (path) => {
  const [first, second] = relative(SRC, path).split(sep);
  return ORDER.includes(`${first}/${second}`) ? `${first}/${second}` : first.replace(/\.[jt]s$/, '');
};

/** `compat/` stands in for an earlier release of any part, so it has no one place in the order. */
function mayImport(from, to) {
  if (to === 'compat') return true;
  if (from === 'compat') return to !== 'cli';
  return ORDER.indexOf(to) <= ORDER.indexOf(from);
}

const folderOrder = {
  create(context) {
    const from = partOf(context.filename);
    const check = ({ source, importKind, exportKind }) => {
      if (!source?.value?.startsWith('.') || importKind === 'type' || exportKind === 'type') return;
      const to = partOf(resolve(dirname(context.filename), source.value));
      if (mayImport(from, to) || source.value.endsWith(ZONE_LINK)) return;
      context.report({ node: source, message: `${from} may not import ${to}; see ORDER in eslint.config.js.` });
    };
    return {
      Program(node) {
        if (from !== 'compat' && !ORDER.includes(from)) {
          context.report({ node, message: `Give ${from} its place in ORDER, in eslint.config.js.` });
        }
      },
      'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': check,
    };
  },
};

/** Every file that the workflow bundle holds. A set's loop also visits what is added during it. */
function workflowCode() {
  const files = new Set(['index.ts', 'payload-converter.ts'].map((name) => join(SRC, 'workflows', name)));
  for (const file of files) {
    const imports = readFileSync(file, 'utf8').matchAll(/^(?:import|export) (?!type )(?:[^;']* from )?'(\..*)\.js';/gm);
    for (const [, path] of imports) files.add(resolve(dirname(file), `${path}.ts`));
  }
  return [...files].map((file) => relative(TOP, file));
}

const WORKFLOW_CODE = workflowCode();
/** These run only in Temporal's sandbox, whose clock replays. */
const SANDBOXED = ['src/workflows/**', 'src/compat/*-workflow.ts'];
const IMPURE = 'Workflows load this file, so it must stay pure, or their replay breaks.';
const NO_LAZY_IMPORT = { selector: 'ImportExpression', message: IMPURE };
const forbid = (regex, message) => ({
  '@typescript-eslint/no-restricted-imports': ['error', { patterns: [{ regex, message, allowTypeImports: true }] }],
});

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  tseslint.configs.strict,
  { files: ['**/*.js'], languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-non-null-assertion': 'off' } },
  {
    files: ['{src,scripts,examples,bench}/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: {
      // The examples import the package by its name, which resolves only once it is built.
      'import-x/internal-regex': '^smith$',
      'import-x/extensions': ['.ts'],
      'import-x/parsers': { '@typescript-eslint/parser': ['.ts'] },
      'import-x/resolver-next': [createNodeResolver({ extensionAlias: { '.js': ['.ts', '.js'] } })],
    },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/no-invalid-void-type': ['error', { allowAsThisParameter: true }],
      'import-x/order': [
        'error',
        { groups: ['builtin', 'external', 'parent', ['sibling', 'index']], alphabetize: { order: 'asc' } },
      ],
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
    },
  },
  {
    files: ['src/**/*.ts'],
    plugins: { smith: { rules: { 'folder-order': folderOrder } } },
    // `import { type A }` would still load the module.
    rules: { 'smith/folder-order': 'error', '@typescript-eslint/no-import-type-side-effects': 'error' },
  },
  {
    files: ['src/{run,journal}/**'],
    rules: forbid('^@temporalio/', 'The steps of a run must work without Temporal.'),
  },
  {
    files: WORKFLOW_CODE,
    rules: {
      ...forbid('^[^.]', IMPURE),
      'no-restricted-globals': [
        'error',
        ...['process', 'fetch', 'performance'].map((name) => ({ name, message: IMPURE })),
      ],
      'no-restricted-syntax': [
        'error',
        NO_LAZY_IMPORT,
        {
          selector:
            "MemberExpression[object.name='Date'][property.name='now'], [callee.name='Date'][arguments.length=0]",
          message: `${IMPURE} Take the time as an argument.`,
        },
      ],
    },
  },
  {
    files: SANDBOXED,
    rules: {
      ...forbid('^(?!\\.|@temporalio/workflow$)|/activities/', `${IMPURE} Import only the types of activities.`),
      'no-restricted-syntax': ['error', NO_LAZY_IMPORT],
    },
  },
);
