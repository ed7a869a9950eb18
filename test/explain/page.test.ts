/// <reference lib="dom" />
import assert from 'node:assert/strict';
import { compileFunction } from 'node:vm';
import { chromium } from 'playwright-core';
import type { Browser } from 'playwright-core';
import { customOp, explain, ones } from '../../lib/index.js';
import type { Explanation, Tensor } from '../../lib/index.js';
import { findProgram } from '../../lib/runtime/toolchain.js';
import { random } from '../support/compare.js';
import { towers, transformer, withBreak } from './models.js';

const quietFlags = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-first-run',
];

/** Runs in the page: boxes that overlap, and boxes or texts that stick out of what holds them. */
function misplaced() {
  const problems: string[] = [];
  for (const group of document.querySelectorAll('svg, svg g:not(.box)')) {
    const outer = (group.closest('.box')?.querySelector('.frame') ?? group).getBoundingClientRect();
    const seen: DOMRect[] = [];
    for (const box of group.querySelectorAll(':scope > .box')) {
      const name = box.querySelector('.title')?.textContent;
      const frame = (box.querySelector('.frame') as Element).getBoundingClientRect();
      if (
        seen.some((o) => o.left < frame.right && frame.left < o.right && o.top < frame.bottom && frame.top < o.bottom)
      )
        problems.push(`${name} overlaps another`);
      if (frame.left < outer.left || frame.right > outer.right || frame.top < outer.top || frame.bottom > outer.bottom)
        problems.push(`${name} sticks out`);
      for (const text of box.querySelectorAll(':scope > text, :scope > a > text'))
        if (text.getBoundingClientRect().width > frame.width) problems.push(`${text.textContent} is too wide`);
      seen.push(frame);
    }
  }
  if (document.documentElement.scrollWidth > window.innerWidth) problems.push('the page scrolls sideways');
  return problems;
}

describe("explain's page in a browser", () => {
  let browser: Browser | undefined;

  before(async function () {
    const executablePath = ['chromium', 'chromium-browser', 'google-chrome'].map(findProgram).find(Boolean);
    if (executablePath === undefined) this.skip();
    // A sanitizer's runtime is for Node alone.
    const { LD_PRELOAD: _, ...env } = process.env;
    browser = await chromium.launch({
      executablePath,
      env,
      args: quietFlags,
      chromiumSandbox: process.getuid?.() !== 0,
    });
  });

  after(() => browser?.close());

  /** Nothing may be fetched, and the page's own policy must have had nothing to refuse. */
  async function open(report: Explanation, width = 1400) {
    const page = await (browser as Browser).newPage({ viewport: { width, height: 900 }, offline: true });
    const events: string[] = [];
    page.on('request', (request) => events.push(request.url())).on('console', (message) => events.push(message.text()));
    await page.setContent(report.toHtml());
    assert.deepEqual(events, []);
    assert.equal(await page.locator('script, link, img, iframe, [src], [href]:not([href^="#"])').count(), 0);
    assert.deepEqual(await page.evaluate(misplaced), []);
    return page;
  }

  it('draws each graph before and after the passes, beside its guards, breaks and code', async () => {
    const page = await open(await explain(withBreak, ones([4, 8]), ones([8])));
    const texts = (selector: string) => page.locator(selector).allTextContents();
    const [traced, fused] = [1, 2].map((at) => `#graph-0 figure:nth-child(${at})`);
    assert.deepEqual(await texts(`${traced} .title`), ['input', 'input', 'add', 'tanh', 'sum', 'output']);
    assert.deepEqual(await texts(`${fused} .generated .op .title`), ['add', 'tanh', 'sum']);
    assert.match(await page.innerText('.break'), /read a tensor's value[^]*models\.ts:\d+[^]*use where\(\)/);
    assert.match(await page.innerText('#graph-1 .guards'), /models\.ts:\d+[^]*mul is 0\.5/);

    assert.equal(await page.isVisible('#graph-1 pre'), false);
    await page.click('#graph-1 svg a');
    await page.waitForSelector('#graph-1 pre :target');
    assert.match(await page.innerText(':target'), /kernel0\(/);
  });

  it('keeps a deep model in order, also on a narrow screen', async () => {
    const report = await explain(transformer(6), random(2, 8, 32));
    const page = await open(report, 380);
    assert.equal(await page.locator('figure:first-child :is(.op, .view)').count(), report.graphs[0].ops.length);
    assert.equal(await page.locator('svg :is(.generated, .prebuilt)').count(), report.graphs[0].kernels.length);
    assert.match(await page.innerText('.rewrites'), new RegExp(`decompose\\s+${report.graphs[0].passes.decompose}`));
  });

  it('draws 32 towers as one', async () => {
    const page = await open(await explain(towers(32), random(4, 256)));
    const titles = await page.locator('figure:first-child .title').allTextContents();
    assert.ok(titles.length < 16 && titles.includes('relu ×32'), titles.join());
  });

  it('says what it leaves out of a huge graph', async () => {
    const long = (x: Tensor) => Array.from({ length: 500 }).reduce((y: Tensor) => y.tanh().add(x), x);
    const page = await open(await explain(long, ones([4])));
    assert.equal(await page.locator('figure:first-child .box').count(), 800);
    assert.match(await page.innerText('figure:first-child'), /Only the first 800 of 1002 boxes/);
  });

  it("shows the user's names as text", async () => {
    const name = `</title><img src=x> & "a" 'b' <!--`;
    const op = customOp({ name: `op ${name}`, meta: (input) => input, run: (values: Float32Array) => values });
    const source = 'return (x) => op(x.exp()).neg();';
    const fn = compileFunction(source, ['op'], { filename: `/app/${name}.js` })(op) as (x: Tensor) => Tensor;
    const page = await open(await explain(Object.defineProperty(fn, 'name', { value: name }), ones([2])));
    assert.equal(await page.title(), `explain(${name}) - tracefuse`);
    assert.equal(await page.textContent('h1'), `explain(${name})`);
    assert.ok((await page.textContent('.break'))?.includes(`op ${name}`));
    assert.equal(await page.textContent('.break code'), `/app/${name}.js:1`);
    assert.equal(await page.textContent('.guards summary'), `/app/${name}.js:1`);
  });
});
