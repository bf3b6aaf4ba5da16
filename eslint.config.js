import js from '@eslint/js';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const forbid = (...patterns) => ({ '@typescript-eslint/no-restricted-imports': ['error', { patterns }] });
/** From the inside out. A folder may import those before it. */
const LAYERS = ['domain', 'report', 'adapters', 'run', 'temporal', 'engine', 'activities', 'background', 'workflows'];
const beyond = (layer) => LAYERS.slice(LAYERS.indexOf(layer) + 1);
const outside = (...folders) => ({
  regex: `^(\\.\\./)+((${[...folders, 'cli', 'demo', 'doctor', 'enroll'].join('|')})/|(client|worker)\\.js$)`,
  message: 'Imports point inward; see docs/architecture.md.',
});
const packagesBut = (name) => ({ regex: `^(?!\\.|${name}$)`, message: `The only package allowed here is ${name}.` });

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
  // Imports point inward. A wrong one in the first two folders breaks the replay of open workflows.
  {
    files: ['src/domain/**'],
    rules: {
      ...forbid(outside(...beyond('domain')), packagesBut('(luxon|zod)')),
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now', message: 'Take the time as an argument.' },
      ],
    },
  },
  {
    files: ['src/workflows/**'],
    rules: forbid(
      outside('report', 'adapters', 'run', 'temporal', 'engine', 'background'),
      packagesBut('@temporalio/workflow'),
      {
        regex: '\\.\\./activities/',
        allowTypeImports: true,
        message: 'Import only the types of activities.',
      },
    ),
  },
  ...['report', 'temporal', 'engine', 'activities', 'background'].map((layer) => ({
    files: [`src/${layer}/**`],
    rules: forbid(outside(...beyond(layer))),
  })),
  // `adapters/run/` shares a name with the layer above, so a relative import cannot tell the two apart.
  { files: ['src/adapters/**'], rules: forbid(outside(...beyond('run'))) },
  {
    files: ['src/run/**'],
    rules: forbid(outside(...beyond('run')), {
      regex: '^@temporalio/',
      message: 'The steps of a run must work without Temporal.',
    }),
  },
);
