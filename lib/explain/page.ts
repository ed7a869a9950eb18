// The findings as one HTML page, with no script and nothing to fetch.
import { formatSite } from '../support/site.js';
import { condense, maxBoxes } from './condense.js';
import { diagramOfKernels, diagramOfOps } from './diagram.js';
import type { Diagram } from './diagram.js';
import {
  activePasses,
  counted,
  distinctBreaks,
  distinctKernels,
  formatTally,
  graphSummary,
  guardsBySite,
  summary,
  times,
} from './findings.js';
import type { CompiledGraph, Findings, FoundGraph, FoundGuard } from './findings.js';
import { markup } from './markup.js';
import type { Markup } from './markup.js';
import { style } from './style.js';
import { drawSvg } from './svg.js';

/** Later graphs have everything but their drawings. */
const maxDrawnGraphs = 32;

/** With more, each source line's guards start closed. */
const maxOpenGuards = 12;

/** One graph's generated code, in which a kernel can be linked to. */
class Listing {
  private readonly lines: readonly { line: string; defines: string | undefined }[];
  private readonly defined: ReadonlySet<string | undefined>;

  constructor(
    source: string,
    private readonly graphId: string,
  ) {
    this.lines = source.split('\n').map((line) => ({ line, defines: /^\S[^(]*?(\w+)\(/.exec(line)?.[1] }));
    this.defined = new Set(this.lines.map(({ defines }) => defines));
  }

  readonly has = (kernel: string): boolean => this.defined.has(kernel);
  readonly linkTo = (kernel: string): string => `#${this.graphId}-${kernel}`;

  toMarkup(): Markup {
    const lines = this.lines.map(({ line, defines }) =>
      defines === undefined ? `${line}\n` : markup`<b id="${this.graphId}-${defines}">${line}</b>\n`,
    );
    return markup`<details class="code"><summary><b>Generated code</b> <small>${counted(lines.length, 'line')}</small>
</summary><pre tabindex="0">${lines}</pre></details>`;
  }
}

const legend = markup`<p class="legend">
<span><i class="generated"></i>generated kernel, with the ops that it fuses</span>
<span><i class="prebuilt"></i>prebuilt kernel</span>
<span><i class="view"></i>view</span>
<span><code>×8</code> alike branches, drawn once</span>
<span><code>·2w</code> reads two weights</span>
<span>Shapes are float32 unless they say otherwise. Point at a box for more.</span></p>`;

function figure(caption: string, diagram: Diagram, listing: Listing): Markup {
  const { drawn, leftOut } = condense(diagram);
  const note = markup`<p class="soft">Only the first ${maxBoxes} of ${maxBoxes + leftOut} boxes are drawn.</p>`;
  return markup`<figure><figcaption>${caption}</figcaption>${leftOut > 0 ? note : undefined}
<div class="panel" tabindex="0">${drawSvg(drawn, caption, listing.linkTo)}</div></figure>`;
}

function fact(title: string, rows: readonly Markup[], wrap: (rows: readonly Markup[]) => Markup): Markup {
  const body = rows.length > 0 ? wrap(rows) : markup`<p class="soft">None</p>`;
  return markup`<section class="${title.toLowerCase()}"><h3>${title}</h3><div class="list">${body}</div></section>`;
}

const table = (rows: readonly Markup[]): Markup => markup`<table>${rows}</table>`;

function kernelsFact(compiled: CompiledGraph, listing: Listing): Markup {
  const rows = distinctKernels(compiled).map(({ item: { name, description, ops }, count }) => {
    const label = listing.has(name) ? markup`<a href="${listing.linkTo(name)}">${name}</a>` : name;
    return markup`<tr><td><code>${label}${times(count)}</code><td>${description}<small>${formatTally(ops)}</small>`;
  });
  return fact('Kernels', rows, table);
}

function rewritesFact(compiled: CompiledGraph): Markup {
  const rows = activePasses(compiled).map(
    ([name, rewrites]) => markup`<tr><td><code>${name}</code><td class="count">${rewrites}`,
  );
  return fact('Rewrites', rows, table);
}

function guardsFact(guards: readonly FoundGuard[]): Markup {
  const open = guards.length <= maxOpenGuards ? markup` open` : undefined;
  const rows = guardsBySite(guards).map(
    ([site, conditions]) => markup`<details${open}><summary><code>${site}</code></summary>
<ul>${conditions.map((condition) => markup`<li>${condition}`)}</ul></details>`,
  );
  return fact('Guards', rows, (all) => markup`${all}`);
}

function graphSection(graph: FoundGraph, position: number): Markup {
  const { traced, guards, compiled } = graph;
  const id = `graph-${position}`;
  const listing = new Listing(compiled?.source ?? '', id);
  const figures = (): (Markup | undefined)[] => [
    figure('As traced', diagramOfOps(traced), listing),
    compiled && figure('After the passes, in kernels', diagramOfKernels(compiled, listing.has), listing),
  ];
  const facts = compiled && [kernelsFact(compiled, listing), rewritesFact(compiled), guardsFact(guards)];
  return markup`<section id="${id}"><h2>Graph ${position} <small>${graphSummary(graph)}</small></h2>
<div class="columns">
${position < maxDrawnGraphs ? figures() : markup`<p class="soft">Only the first ${maxDrawnGraphs} graphs are drawn.</p>`}
<div class="facts">${facts}</div></div>
${compiled && listing.toMarkup()}</section>\n`;
}

function problems({ breaks, fallbacks }: Findings): Markup[] {
  const broken = distinctBreaks(breaks).map(
    ({ item, count }) => markup`<p class="warning break"><b>Graph break${times(count)}:</b> ${item.reason}.<br>
<code>${formatSite(item)}</code><br>To avoid it, ${item.hint}.</p>`,
  );
  const fallen = fallbacks.map(
    (reason) => markup`<p class="warning fallback"><b>Fallback to the prebuilt kernels:</b> ${reason}</p>`,
  );
  return [...broken, ...fallen];
}

export function formatPage(findings: Findings): string {
  const { name, graphs } = findings;
  const title = `explain(${name})`;
  const links = graphs.map((_, position) => markup`<a href="#graph-${position}">Graph ${position}</a>`);
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} - tracefuse</title>
<style>${style}</style>
</head>
<body>
<header><h1>${title}</h1><p class="soft">${summary(findings)}</p>${links.length > 1 ? markup`<nav>${links}</nav>` : undefined}</header>
${problems(findings)}
<main>${graphs.length > 0 ? [legend, graphs.map(graphSection)] : markup`<p>The call ran no tensor op that could be traced.</p>`}</main>
</body>
</html>
`.source;
}
