import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { edit, HOSTILE } from '../../evidence/scratch.js';
import { Installation } from '../../support/installation.js';
import { findProgram, has } from '../../support/programs.js';
import { World } from '../../support/world.js';

describe.skipIf(!has('chromium'))('the report of real runs, in Chromium', () => {
  let smith: Installation;
  let world: World;
  let browser: Browser;
  const file = (name: string) => join(smith.root.dir, name);

  beforeAll(async () => {
    [smith, world] = [await Installation.create(), await World.start()];
    smith.enroll(
      world.target({ id: 'passes', attested_control: ['PCI DSS 10.7.2', 'DORA 10(1)'] }),
      world.target({
        id: 'silent',
        attested_control: 'PCI DSS 10.7.2',
        hypothesis: HOSTILE,
        owner: '<b>team</b>',
        alert_sla_seconds: 3,
        late_grace_seconds: 1,
      }),
      world.target({ id: 'no-spare' }),
      world.target({ id: 'unsigned', owner_signoff: false, attested_control: 'PCI DSS 10.7.2' }),
    );
    await smith.up();
    const run = async (id: string) => (await smith.cli('run', id, '--yes', '--junit', file(`${id}.xml`))).code;
    expect(await run('passes')).toBe(0);
    expect(await run('unsigned')).toBe(5);
    world.set({ alert: 'never' });
    expect(await run('silent')).toBe(3);
    world.set({ service: 'down' });
    expect(await run('no-spare')).toBe(4);
    expect((await smith.cli('report', '--out', file('report.html'))).code).toBe(0);
    browser = await chromium.launch({ executablePath: findProgram('chromium') });
  });

  afterAll(async () => {
    await browser?.close();
    await smith?.close();
    await world?.close();
  });

  async function open(options: BrowserContextOptions = {}) {
    const page = await browser.newPage(options);
    const noise: string[] = [];
    page.on('request', (request) => request.isNavigationRequest() || noise.push(request.url()));
    page.on('console', (message) => noise.push(message.text()));
    await page.goto(pathToFileURL(file('report.html')).href);
    return { page, noise };
  }

  test('opens with the answer, with no script and no other file', async () => {
    const { page, noise } = await open({ javaScriptEnabled: false });
    const namesUnder = (standing: string) => page.locator('.tile', { hasText: standing }).locator('a').allInnerTexts();
    expect(await page.locator('h1').innerText()).toBe('1 of 4 targets is proven.');
    expect(await namesUnder('Proven')).toEqual(['passes']);
    expect(await namesUnder('Blind')).toEqual(['no-spare', 'silent']);
    expect(await namesUnder('Never tested')).toEqual(['unsigned']);
    expect(await page.locator('.findings .badge').allInnerTexts()).toEqual(['CRITICAL', 'HIGH']);
    expect(await page.locator('.run summary .badge').allInnerTexts()).toEqual(['ABORTED', 'FAIL', 'PASS']);
    expect(await page.locator('#control-unsigned .refusal').innerText()).toContain('owner_signoff');
    expect(noise).toEqual([]);
  });

  test('lists each run under the controls that it names, in tables that fit a printed page', async () => {
    const { page } = await open({ viewport: { width: 680, height: 900 } });
    await page.emulateMedia({ media: 'print' });
    expect(await page.locator('.control thead tr:first-child').allTextContents()).toEqual([
      'DORA 10(1)1 of 1 target is proven. 1 run: 1 passed, 0 failed, 0 aborted. 0 open findings.',
      'PCI DSS 10.7.21 of 3 targets is proven. 2 runs: 1 passed, 1 failed, 0 aborted. 1 open finding.',
    ]);
    expect(await page.locator('.control .badge').allInnerTexts()).toEqual([
      'PROVEN',
      'BLIND',
      'NEVER TESTED',
      'PROVEN',
    ]);
    const clipped = (cells: Element[]) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth).length;
    expect(await page.locator('.control :is(th, td)').evaluateAll(clipped)).toBe(0);
  });

  test('draws an alert in time before its deadline, and a missing one past it', async () => {
    const { page } = await open();
    const alertLane = (id: string) => page.locator(`#control-${id} .lane`, { hasText: 'Alert' });
    const middle = async (id: string, part: string) => {
      const box = (await alertLane(id).locator(part).boundingBox())!;
      return box.x + box.width / 2;
    };
    expect(await middle('passes', 'use.good')).toBeLessThan(await middle('passes', '.deadline'));
    expect(await alertLane('passes').locator('.overdue').count()).toBe(0);
    expect(await middle('silent', '.overdue')).toBeGreaterThan(await middle('silent', '.deadline'));
    expect(await alertLane('silent').locator('.result').innerText()).toBe('Never came');
  });

  test('fits a phone, turns dark with the screen, and prints dark on white', async () => {
    const { page } = await open({ viewport: { width: 340, height: 700 }, colorScheme: 'dark' });
    const ink = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).color)![0]));
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
    expect(await ink()).toBeGreaterThan(200);
    await page.emulateMedia({ media: 'print' });
    expect(await ink()).toBeLessThan(60);
  });

  test('a hypothesis full of markup stays text in the page, the JUnit file and the finding', async () => {
    const { page } = await open();
    expect(await page.locator('#control-silent blockquote').innerText()).toBe(HOSTILE);
    expect(await page.locator('#control-silent header .note').innerText()).toContain('<b>team</b>');
    expect(await page.locator('script, img').count()).toBe(0);

    const junit = await page.evaluate(
      (xml) => {
        const parsed = new DOMParser().parseFromString(xml, 'text/xml');
        const failed = [...parsed.querySelectorAll('failure')].map((it) => it.parentElement!.getAttribute('name'));
        return { failed, output: parsed.querySelector('system-out')?.textContent };
      },
      readFileSync(file('silent.xml'), 'utf8'),
    );
    expect(junit).toEqual({ failed: ['alert'], output: `FAIL. Hypothesis: ${HOSTILE}` });

    const finding = smith.findings().find((text) => text.includes('resilience:silent'))!;
    expect(finding.split('## What')[1]).toContain('&lt;script&gt;');
    expect(finding.split('## What')[1]).not.toContain('<');
  });

  test('its head verifies the files, and once a record is edited, verify, report and status all name it', async () => {
    const { page } = await open();
    const [, ...command] = (await page.locator('footer pre').innerText()).split(' ');
    expect((await smith.cli(...command)).code).toBe(0);

    const path = await page.locator('#control-silent .run code').innerText();
    edit(file(path), (text) => text.replace('"FAIL"', '"PASS"'));
    expect(await smith.cli('verify')).toMatchObject({ code: 3, stdout: expect.stringContaining(path) });
    expect((await smith.cli('report', '--out', '-')).stdout).toMatch(new RegExp(`class="damage">.*${path}.*<h1>`));
    expect((await smith.cli('status')).stdout).toContain(path);
  });
});
