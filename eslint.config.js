import js from '@eslint/js';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const forbid = (...patterns) => ({ '@typescript-eslint/no-restricted-imports': ['error', { patterns }] });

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
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
    },
  },
  // Imports point inward. A wrong one in these two folders breaks the replay of open workflows.
  {
    files: ['src/domain/**'],
    rules: {
      ...forbid({ regex: '^(?!\\./|luxon$)', message: 'The domain imports only itself.' }),
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now', message: 'Take the time as an argument.' },
      ],
    },
  },
  {
    files: ['src/workflows/**'],
    rules: forbid(
      { regex: '^\\.\\./activities/', allowTypeImports: true, message: 'Import only the types of activities.' },
      {
        regex: '^(?!\\./|\\.\\./(domain|activities)/|@temporalio/workflow$)',
        message: 'Workflows know only the domain and the types of activities.',
      },
    ),
  },
  {
    files: ['src/adapters/**'],
    rules: forbid({ regex: '\\.\\./(activities|cli|engine|workflows)/', message: 'Adapters know only the domain.' }),
  },
  {
    files: ['src/run/**'],
    rules: forbid({
      regex: '^(@temporalio/|\\.\\./(activities|cli|client|engine|worker|workflows))',
      message: 'The steps of a run must work without Temporal.',
    }),
  },
);
