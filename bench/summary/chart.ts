/** The speeds as an SVG: a group of bars for each case, against a line for the fastest peer. */
import type { CaseResult, Machine } from '../results.js';
import { formatSpeed, speedOf, titleOf, ways } from './speeds.js';

const [width, left, right, top, bottom] = [720, 150, 660, 92, 34];
const groupGap = 13;
const tick = 0.5;
const [ink, faintInk, gridInk] = ['#1f2328', '#59636e', '#e3e7eb'];

/** In the order of `ways`. */
const bars = [
  { height: 17, fill: '#0b5cad', label: `font-size="13" font-weight="600"` },
  { height: 10, fill: '#7db3e8', label: `font-size="10" fill="${faintInk}"` },
  { height: 10, fill: '#b4bcc5', label: `font-size="10" fill="${faintInk}"` },
];

const escaped = (words: string): string => words.replaceAll(/[<>&"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

const text = (x: number, y: number, words: string, style = ''): string =>
  `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" dy="0.35em" ${style}>${escaped(words)}</text>`;

const box = (x: number, y: number, across: number, down: number, fill: string): string =>
  `<rect x="${x.toFixed(1)}" y="${y.toFixed(1)}" width="${across.toFixed(1)}" height="${down}" fill="${fill}"/>`;

function legend(): string[] {
  return ways.flatMap(({ title }, at) => [
    box(left + 130 * at, 61, 10, 10, bars[at].fill),
    text(left + 130 * at + 16, 66, title),
  ]);
}

export function drawChart(cases: readonly CaseResult[], { cpu, threads }: Machine): string {
  const groups = cases.map((result) => ({
    title: titleOf(result),
    speeds: ways.map(({ contender }) => speedOf(result, contender)),
  }));
  const ticks = Math.ceil(Math.max(1, ...groups.flatMap(({ speeds }) => speeds.map((speed) => speed ?? 0))) / tick);
  const xOf = (speed: number): number => left + ((right - left) * speed) / (ticks * tick);

  const [shapes, labels]: string[][] = [[], []];
  let y = top;
  for (const { title, speeds } of groups) {
    labels.push(text(left - 10, y + bars[0].height / 2, title, 'font-size="13" text-anchor="end"'));
    for (const [at, speed] of speeds.entries()) {
      if (speed === undefined) continue;
      const { height, fill, label } = bars[at];
      shapes.push(box(left, y, xOf(speed) - left, height, fill));
      // Clear of the peer's line.
      const labelX = speed < 1 && xOf(speed) > xOf(1) - 40 ? xOf(1) : xOf(speed);
      labels.push(text(labelX + 5, y + height / 2, formatSpeed(speed), label));
      y += height + 1;
    }
    y += groupGap;
  }

  const rule = (speed: number, fill: string): string => box(xOf(speed) - 0.5, top - 8, 1, y - top + 2, fill);
  const marks = Array.from({ length: ticks + 1 }, (_, at) => at * tick);
  const heading = 'Speed against the fastest peer, which is 1x';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${y + bottom}" width="${width}" role="img" ` +
      `font-family="Helvetica, Arial, sans-serif" font-size="12" fill="${ink}">`,
    `<title>${heading}</title>`,
    box(0, 0, width, y + bottom, '#fff'),
    text(left, 20, heading, 'font-size="16" font-weight="600"'),
    text(left, 41, `${threads} threads of ${cpu}. A longer bar is faster.`, `fill="${faintInk}"`),
    ...legend(),
    ...marks.flatMap((mark) => [rule(mark, gridInk), text(xOf(mark), y + 8, `${mark}x`, 'text-anchor="middle"')]),
    ...shapes,
    rule(1, ink),
    ...labels,
    '</svg>\n',
  ].join('\n');
}
