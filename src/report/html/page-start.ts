// This module opens a page that loads nothing and runs nothing, down to its masthead.

import { createHash } from 'node:crypto';
import { type Markup, markup, SYMBOLS } from './html.js';
import { STYLE } from './style.js';

const POLICY = `default-src 'none'; style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'; base-uri 'none'; form-action 'none'`;

/** It leaves `body` and `html` open. */
export const pageStart = (kind: string, subject: string, dateline: string): Markup => markup`
  <!doctype html>
  <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${POLICY}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>${kind}: ${subject}</title>
      <style>${{ source: STYLE }}</style>
    </head>
    <body>
      ${SYMBOLS}
      <header class="masthead">
        <p><b>Smith</b> ${kind}</p>
        <p>${dateline}</p>
      </header>`;
