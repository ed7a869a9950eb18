// A diagram as inline SVG. Its looks are in style.ts.
import type { Box, Diagram } from './diagram.js';
import { times } from './findings.js';
import { layOut } from './layout.js';
import type { Extent, Point } from './layout.js';
import { markup } from './markup.js';
import type { Markup } from './markup.js';

/** The fonts are monospaced, so a text's width is known without a browser. */
const text = { titleWidth: 7.4, noteWidth: 6.8, lineHeight: 14, maxColumns: 44 };
const padding = { x: 9, y: 5, contents: 10, drawing: 14 };

/** A drawing that is wider than its panel shrinks this far, and then scrolls. */
const minScale = 0.72;

interface Drawing extends Extent {
  readonly body: Markup;
}

/** The address of a generated kernel's code. */
type LinkTo = (kernel: string) => string;

/** Past the alphabets, characters are mostly twice as wide. */
function columnsOf(line: string): number {
  return line.length + line.replace(/[ -ჿ]/g, '').length;
}

function shortened(line: string): string {
  return line.length <= text.maxColumns ? line : `${line.slice(0, text.maxColumns - 1).replace(/\p{Cs}$/u, '')}…`;
}

function pathThrough(points: readonly Point[]): string {
  const steps = points.map(({ x, y }, at) => {
    if (at === 0) return `M${x} ${y}`;
    const last = points[at - 1];
    if (x === last.x) return points.at(at + 1)?.x === x ? '' : `V${y}`;
    const middle = (last.y + y) / 2 - 3;
    return `C${last.x} ${middle} ${x} ${middle - 3} ${x} ${y - 4}V${y}`;
  });
  return steps.join('');
}

function drawBox(box: Box, linkTo: LinkTo): Drawing {
  const title = shortened(box.title) + times(box.count);
  const notes = box.notes.map(shortened);
  const contents = box.contents?.length ? drawDiagram(box.contents, linkTo) : undefined;
  const widths = [columnsOf(title) * text.titleWidth, ...notes.map((note) => columnsOf(note) * text.noteWidth)];
  const width = 2 * Math.ceil(Math.max(...widths, contents?.width ?? 0) / 2 + padding.x);
  const headHeight = (1 + notes.length) * text.lineHeight + 2 * padding.y;
  const height = headHeight + (contents ? contents.height + padding.contents : 0);

  const line = (kind: string, content: string, at: number): Markup =>
    markup`<text class="${kind}" x="${width / 2}" y="${padding.y + (at + 1) * text.lineHeight - 3}">${content}</text>`;
  const heading = line('title', title, 0);
  const parts = [
    markup`<title>${box.count > 1 ? `${box.count} like this: ` : ''}${box.tooltip}</title>`,
    box.count > 1 ? markup`<rect class="more" x="4" y="4" width="${width}" height="${height}" rx="6"/>` : undefined,
    markup`<rect class="frame" width="${width}" height="${height}" rx="6"/>`,
    box.kind === 'generated' ? markup`<a href="${linkTo(box.title)}">${heading}</a>` : heading,
    notes.map((note, at) => line('note', note, at + 1)),
    contents && markup`<g transform="translate(${(width - contents.width) / 2} ${headHeight})">${contents.body}</g>`,
  ];
  return { width, height, body: markup`${parts}` };
}

function drawDiagram(diagram: Diagram, linkTo: LinkTo): Drawing {
  const drawn = diagram.map((box) => ({ ...drawBox(box, linkTo), inputs: box.inputs }));
  const { width, height, corners, lines, arrivals } = layOut(drawn);
  const parts = [
    markup`<path class="edges" d="${lines.map(pathThrough)}"/>`,
    markup`<path class="arrows" d="${arrivals.map(({ x, y }) => `M${x} ${y}l-3 -6h6z`)}"/>`,
    corners.map(
      ({ x, y }, at) =>
        markup`<g class="box ${diagram[at].kind}" transform="translate(${x} ${y})">${drawn[at].body}</g>\n`,
    ),
  ];
  return { width, height, body: markup`${parts}` };
}

export function drawSvg(diagram: Diagram, label: string, linkTo: LinkTo): Markup {
  const drawing = drawDiagram(diagram, linkTo);
  const [width, height] = [drawing.width, drawing.height].map((size) => size + 2 * padding.drawing);
  return markup`<svg aria-label="${label}" viewBox="${-padding.drawing} ${-padding.drawing} ${width} ${height}"
 width="${width}" height="${height}" style="min-width: ${Math.round(width * minScale)}px">${drawing.body}</svg>`;
}
