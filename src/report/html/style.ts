// This module holds the report's one style sheet, for screens of any width, light and dark, and for print.

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f7f6f3; --card: #fff; --ink: #1b1e23; --soft: #5b626d; --rule: #dfddd7; --live: #f1f0ec;
  --good: #14733f; --bad: #bf2424; --warn: #935800; --turned: #6f7b8f;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #111317; --card: #1a1d23; --ink: #e9eaed; --soft: #a0a7b2; --rule: #31363f; --live: #242830;
    --good: #5ccb8b; --bad: #ff8078; --warn: #ecb44f; --turned: #8794aa;
  }
}
* { box-sizing: border-box; margin: 0; padding: 0; }
body {
  max-width: 66rem; margin: 0 auto; padding: 1.75rem 2rem 4rem; background: var(--page); color: var(--ink);
  font: 0.9375rem/1.5 Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif;
  overflow-wrap: anywhere;
}
h1 { margin-top: 2.5rem; font-size: clamp(1.75rem, 5.5vw, 2.75rem); line-height: 1.15; letter-spacing: -0.03em; }
h2 { margin: 2.75rem 0 0.75rem; font-size: 1.25rem; letter-spacing: -0.015em; }
h3 { font-size: 1.125rem; letter-spacing: -0.01em; }
ul { list-style: none; }
a { color: inherit; text-decoration-color: color-mix(in srgb, currentColor 35%, transparent); text-underline-offset: 0.2em; }
code, pre { font: 0.92em ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; }
pre { padding: 0.6rem 0.8rem; border: 1px solid var(--rule); border-radius: 6px; background: var(--card); white-space: pre-wrap; }
svg { overflow: visible; fill: currentColor; }
svg text { font-size: 11px; fill: var(--soft); }
.before { text-anchor: end; }
.centred { text-anchor: middle; }
.note { color: var(--soft); font-size: 0.8125rem; }
.lede { margin-top: 0.6rem; color: var(--soft); font-size: 1.0625rem; text-wrap: pretty; }
.masthead { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 1rem; padding-bottom: 0.75rem; border-bottom: 1px solid var(--rule); color: var(--soft); font-size: 0.8125rem; }
.masthead b { margin-right: 0.4rem; color: var(--ink); letter-spacing: 0.14em; text-transform: uppercase; }

.good { color: var(--good); }
.bad { color: var(--bad); }
.warn, .stale, .unsure { color: var(--warn); }
.none { color: var(--soft); }
.defs { position: absolute; width: 0; height: 0; }
.cut, .line { fill: none; stroke: var(--card); stroke-width: 1.9; stroke-linecap: round; stroke-linejoin: round; }
.line { stroke: currentColor; stroke-width: 1.6; }
.icon { width: 1.1em; height: 1.1em; margin-right: 0.45em; vertical-align: -0.18em; }
.badge { font-size: 0.75rem; letter-spacing: 0.05em; text-transform: uppercase; white-space: nowrap; }

.damage { margin-top: 1.5rem; padding: 1rem 1.25rem; border: 2px solid var(--bad); border-radius: 10px; background: var(--card); }
.damage h2 { margin: 0; color: var(--bad); font-size: 1rem; }
.damage li { margin-top: 0.5rem; }
.damage code { display: block; }

.board { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: 0.75rem; margin-top: 1.75rem; }
.tile, article, .findings, .coverage, .control { border: 1px solid var(--rule); border-radius: 10px; background: var(--card); }
.tile { padding: 0.9rem 1rem 1rem; }
.tile h2 { margin: 0.1rem 0 0.2rem; font-size: 0.9375rem; }
.tile h2 .icon { color: inherit; }
.tile ul { margin-top: 0.6rem; color: var(--ink); font-size: 0.875rem; }
.tile li { padding: 0.1rem 0; }
.tile small { display: inline-block; font-size: 0.75rem; }
.count { font-size: 2.25rem; font-weight: 700; line-height: 1.15; }

.findings li { display: grid; grid-template-columns: 6.5rem 1fr; align-items: baseline; gap: 0.2rem 0.75rem; padding: 0.9rem 1.5rem; }
.findings li + li { border-top: 1px solid var(--rule); }
.findings p:first-child { margin-bottom: 0.2rem; }
.findings p:first-child a { margin-right: 0.3rem; font-weight: 700; }

article { margin-top: 1rem; padding: 1.25rem 1.5rem; }
article > header { display: grid; grid-template-columns: 1fr auto; align-items: baseline; gap: 0 1rem; }
article > header .note { grid-column: 1 / -1; }
article > p, blockquote { margin-top: 0.6rem; }
blockquote { padding-left: 0.75rem; border-left: 2px solid var(--rule); color: var(--soft); }

.trends { display: grid; grid-template-columns: repeat(auto-fit, minmax(15rem, 1fr)); gap: 1rem 2.5rem; margin-top: 1.1rem; font-size: 0.8125rem; }
.trend figcaption { display: flex; justify-content: space-between; gap: 1rem; }
.trend > svg { display: block; width: 100%; height: 80px; margin-top: 0.3rem; }
.trend p { margin-top: 0.3rem; font-weight: 600; }
.floor, .axis line { stroke: var(--rule); }
.guide { stroke: var(--rule); stroke-dasharray: 1 3; stroke-linecap: round; stroke-width: 1.5; }
.limit { stroke: var(--soft); stroke-dasharray: 4 4; }
.link { stroke: var(--turned); stroke-width: 1.5; }

.run, article > .refusal { margin-top: 1rem; padding-top: 0.9rem; border-top: 1px solid var(--rule); }
summary, .refusal { display: grid; grid-template-columns: minmax(6.25rem, auto) 10rem 1fr 0.75rem; align-items: baseline; gap: 0.2rem 0.75rem; font-size: 0.875rem; }
summary { cursor: pointer; list-style: none; }
summary::-webkit-details-marker { display: none; }
summary::after { content: "+"; grid-area: 1 / -2; color: var(--soft); }
[open] > summary::after { content: "−"; }
[open] > summary { margin-bottom: 0.8rem; }
time { color: var(--soft); font-size: 0.8125rem; }
.run > .note { font-size: 0.75rem; }

.timeline { margin-bottom: 0.5rem; font-size: 0.8125rem; }
.lane { display: grid; grid-template-columns: 9rem 1fr 9.5rem; align-items: center; column-gap: 1rem; }
.lane > span { padding-top: 6px; line-height: 1.15; }
.lane svg { grid-column: 2; width: 100%; height: 34px; }
.result.bad, .result.warn { font-weight: 700; }
.axis svg { height: 20px; text-anchor: middle; }
.live, .halo { fill: var(--live); }
.fault { fill: var(--ink); }
.restore { fill: var(--card); stroke: var(--ink); }
.up { fill: var(--good); }
.degraded, .down, .wait { fill: var(--turned); }
.unknown { fill: none; stroke: var(--soft); stroke-dasharray: 2 2; }
.overdue { fill: url(#overdue); stroke: var(--bad); }
.deadline { stroke: var(--ink); stroke-width: 2; }
.key { display: flex; flex-wrap: wrap; gap: 0.2rem 1.1rem; color: var(--soft); font-size: 0.75rem; }
.key svg { width: 24px; height: 16px; margin-right: 0.4rem; vertical-align: -4px; }

.waterfall { margin: 0.75rem 0; padding: 0.75rem 1rem; border-radius: 8px; background: var(--live); font-size: 0.8125rem; }
.waterfall figcaption { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 1rem; margin-bottom: 0.4rem; }
.step { grid-template-columns: 17rem 1fr 7.5rem; }
.step > span { padding-top: 0; }
.step svg { height: 24px; }
.step code, .step small { margin-left: 0.3rem; color: var(--soft); font-size: 0.75rem; font-weight: 400; }
.stage { fill: var(--turned); }
.cause, .waterfall > .note { margin: 0.5rem 0 0.2rem; font-size: 0.8125rem; }

.coverage { padding: 1.25rem 1.5rem; }
.coverage > p, .coverage details { margin-top: 0.6rem; }
.coverage summary { grid-template-columns: 1fr 0.75rem; color: var(--soft); }
.shares { display: block; width: 100%; height: 12px; margin-top: 0.75rem; overflow: hidden; border-radius: 6px; }
.shares .none { color: var(--rule); }
.legend { display: flex; flex-wrap: wrap; gap: 0.2rem 1.25rem; color: var(--soft); font-size: 0.8125rem; }
table { width: 100%; margin-top: 0.75rem; border-collapse: collapse; table-layout: fixed; font-size: 0.8125rem; text-align: left; }
thead th { color: var(--soft); font-weight: 400; }
thead th:first-child { width: 28%; }
.rules { table-layout: auto; }
.rules thead th:first-child { width: auto; }
.rules thead th, .rules td:last-child { white-space: nowrap; }
.rules a { display: table; }
@media screen and (min-width: 60rem) { .rules td { min-width: 6.5em; } }
th, td { padding: 0.3rem 0.75rem 0.3rem 0; vertical-align: baseline; }
tbody tr { border-top: 1px solid var(--rule); }

.control { margin-top: 1rem; padding: 0.25rem 1.5rem 0.9rem; }
.control col:nth-child(1) { width: 28%; }
.control col:nth-child(2) { width: 24%; }
.control col:nth-child(3) { width: 11%; }
.control col:nth-child(4) { width: 11%; }
.control thead td p { margin-bottom: 0.3rem; font-size: 0.875rem; }
.control tbody :is(th, td) { padding-block: 0.5rem; }
.control tbody p, .control small { color: var(--soft); font-size: 0.75rem; font-weight: 400; }
.control tbody .bad { color: var(--bad); }
.control td:last-child { padding-right: 0; }
.left-out { margin-top: 0.6rem; }
.shortened { margin-bottom: 0.75rem; }
footer p, footer pre, footer ul { margin-top: 0.6rem; }

/* Of a thousand targets, only those in view are laid out. */
@media screen {
  article:nth-of-type(n + 20), .control:has(tr:nth-child(50)), .control:nth-of-type(n + 20), .findings:has(li:nth-child(50)) { content-visibility: auto; contain-intrinsic-size: auto 40rem; }
}
@media screen and (max-width: 46rem) {
  body { padding: 1rem 0.9rem 3rem; }
  article, .findings li, .coverage, .control { padding: 1rem; }
  .findings li { grid-template-columns: 1fr; }
  summary, .refusal { grid-template-columns: auto 1fr 0.75rem; }
  summary > span, .refusal > span { grid-column: 1 / -1; }
  .lane { grid-template-columns: 1fr auto; }
  .lane > span { padding: 0.5rem 0 0.2rem; }
  .lane svg { grid-area: 2 / 1 / 3 / 3; }
  .waterfall { padding: 0.6rem; }
  .step > span { padding: 0.3rem 0 0; }
  .step code { display: block; margin: 0.1rem 0 0; }
  thead, td:empty { display: none; }
  tbody tr { display: flex; flex-wrap: wrap; gap: 0 0.6rem; padding: 0.4rem 0; }
  tbody th { width: 100%; }
  th, td { padding: 0; }
  .control :is(table, thead, tbody, tr, th, td) { display: block; margin: 0; }
  .control :is(colgroup, thead tr + tr) { display: none; }
  .control tbody :is(th, td) { padding: 0.15rem 0; }
}
@page { margin: 16mm 14mm; }
@media print {
  :root { --page: #fff; color-scheme: light; font-size: 12.5px; }
  body { max-width: none; padding: 0; }
  a { text-decoration: none; }
  h2, .key, summary, article > header, blockquote { break-after: avoid; }
  .run, tr, .trends, .tile, .findings li, article > header, footer { break-inside: avoid; }
  thead { break-inside: avoid; break-after: avoid; }
  #controls > p { break-after: avoid; }
  .control { padding: 0; border: 0; }
  article { box-decoration-break: clone; }
  summary::after { visibility: hidden; }
  details::details-content { content-visibility: visible; }
}
`;
