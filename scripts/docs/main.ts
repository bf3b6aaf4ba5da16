// This module is `npm run docs`, which writes the pages of the manual that are made from the source.
import { writeFileSync } from 'node:fs';
import { generatedPages } from './pages.js';

for (const [path, text] of await generatedPages()) writeFileSync(path, text);
