// A layered drawing of an acyclic graph, from top to bottom. Boxes go into rows, an edge that passes a row gets a lane
// in it, each row is ordered to spare crossings, and then everything moves towards its neighbours.
import { range } from '../support/collections.js';

export interface Extent {
  readonly width: number;
  readonly height: number;
}

export interface Item extends Extent {
  /** Positions of earlier items. */
  readonly inputs: readonly number[];
}

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Layout extends Extent {
  /** The top left corner of each item. */
  readonly corners: readonly Point[];
  /** Each goes down through its points, which it passes vertically. */
  readonly lines: readonly (readonly Point[])[];
  /** Where lines arrive at items. */
  readonly arrivals: readonly Point[];
}

/** An item, or one row's piece of a lane. All edges from one item share a lane, and branch off it. */
interface Cell extends Extent {
  readonly isLane: boolean;
  readonly above: Cell[];
  readonly below: Cell[];
  /** Its place in its row while rows are ordered, and its centre from then on. */
  x: number;
}

type Side = 'above' | 'below';

const gaps = { boxes: 16, lane: 9, port: 14, minRow: 18, maxRow: 56 };
const sweeps = 4;
/** A lane gives way to a box. */
const laneWeight = 1e-3;

/** Each item goes below its inputs, and one that has none goes just above its first user. */
function rowsOf(items: readonly Item[]): number[] {
  const rows: number[] = [];
  for (const { inputs } of items) rows.push(inputs.reduce((row, input) => Math.max(row, rows[input] + 1), 0));
  const firstUse = items.map(() => Infinity);
  const users = items.map(() => 0);
  for (let at = items.length - 1; at >= 0; at--) {
    const { inputs } = items[at];
    // A side branch follows its source down, unless that would lengthen more edges than it shortens.
    const isFree = inputs.every((input) => items[input].inputs.length === 0) || inputs.length < users[at];
    if (isFree && users[at] > 0) rows[at] = firstUse[at] - 1;
    for (const input of inputs) {
      firstUse[input] = Math.min(firstUse[input], rows[at]);
      users[input]++;
    }
  }
  return rows;
}

function makeCells(items: readonly Item[]): { cells: Cell[]; rows: Cell[][] } {
  const rowOf = rowsOf(items);
  const rows = range(Math.max(-1, ...rowOf) + 1).map((): Cell[] => []);
  const add = (row: number, { width, height }: Extent, isLane: boolean): Cell => {
    const cell: Cell = { width, height, isLane, above: [], below: [], x: rows[row].length };
    rows[row].push(cell);
    return cell;
  };
  const link = (upper: Cell, lower: Cell): Cell => {
    upper.below.push(lower);
    lower.above.push(upper);
    return lower;
  };
  const cells = items.map((item, at) => add(rowOf[at], item, false));
  const lanes = cells.map((cell) => [cell]);
  items.forEach(({ inputs }, at) => {
    for (const input of inputs) {
      const lane = lanes[input];
      const span = rowOf[at] - rowOf[input];
      while (lane.length < span) {
        lane.push(link(lane[lane.length - 1], add(rowOf[input] + lane.length, { width: 0, height: 0 }, true)));
      }
      link(lane[span - 1], cells[at]);
    }
  });
  return { cells, rows: rows.filter((row) => row.length > 0) };
}

function median(cells: readonly Cell[]): number {
  const sorted = cells.map(({ x }) => x).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Down and up in turns, with the side on which the rows have just been settled. */
function sweep(rows: readonly Cell[][], settle: (row: Cell[], side: Side) => void): void {
  for (let turn = 0; turn < sweeps; turn++) {
    for (const row of rows) settle(row, 'above');
    for (const row of rows.toReversed()) settle(row, 'below');
  }
}

function orderRow(row: Cell[], side: Side): void {
  for (const cell of row) if (cell[side].length > 0) cell.x = median(cell[side]);
  row.sort((a, b) => a.x - b.x).forEach((cell, place) => (cell.x = place - (row.length - 1) / 2));
}

/** Boxes line up with boxes, and a lane with itself, so that chains and long edges are both straight. */
function wishOf(cell: Cell, side: Side): number {
  const kin = cell[side].filter(({ isLane }) => isLane === cell.isLane);
  if (kin.length > 0) return median(kin);
  return cell.isLane || cell[side].length === 0 ? cell.x : median(cell[side]);
}

/** As near to the wishes as the order and the gaps allow: neighbours that would overlap move as one block. */
function placeRow(row: readonly Cell[], wish: (cell: Cell) => number): void {
  const offsets: number[] = [];
  const blocks: { first: number; weight: number; start: number }[] = [];
  row.forEach((cell, at) => {
    const left = row[at - 1] as Cell | undefined;
    const gap = cell.isLane || left?.isLane ? gaps.lane : gaps.boxes;
    offsets.push(left === undefined ? 0 : offsets[at - 1] + left.width / 2 + gap + cell.width / 2);
    let block = { first: at, weight: cell.isLane ? laneWeight : 1, start: wish(cell) - offsets[at] };
    for (let last = blocks.at(-1); last !== undefined && last.start > block.start; last = blocks.at(-1)) {
      const weight = last.weight + block.weight;
      block = { first: last.first, weight, start: (last.start * last.weight + block.start * block.weight) / weight };
      blocks.pop();
    }
    blocks.push(block);
  });
  blocks.forEach(({ first, start }, next) => {
    for (let at = first; at < (blocks.at(next + 1)?.first ?? row.length); at++) row[at].x = start + offsets[at];
  });
}

/** Gives every cell its centre, and returns the width of them all. */
function placeAcross(rows: readonly Cell[][]): number {
  sweep(rows, orderRow);
  for (const row of rows) placeRow(row, () => 0);
  sweep(rows, (row, side) => placeRow(row, (cell) => wishOf(cell, side)));
  const cells = rows.flat();
  const left = cells.reduce((least, { x, width }) => Math.min(least, x - width / 2), Infinity);
  for (const cell of cells) cell.x = Math.round(cell.x - left);
  return cells.reduce((most, { x, width }) => Math.max(most, Math.ceil(x + width / 2)), 0);
}

/** Edges arrive side by side, in the order of where they come from. */
function portsOf(cell: Cell): { from: Cell; x: number }[] {
  const step = Math.min(gaps.port, cell.width / (cell.above.length + 1));
  const sources = cell.above.toSorted((a, b) => a.x - b.x);
  return sources.map((from, at) => ({ from, x: Math.round(cell.x + (at - (sources.length - 1) / 2) * step) }));
}

/** Edges that go far sideways need more room, or they would run flat into one another. */
function gapAbove(row: readonly Cell[]): number {
  const reach = row.flatMap(({ x, above }) => above.map((from) => Math.abs(from.x - x)));
  return Math.round(Math.min(gaps.maxRow, gaps.minRow + reach.reduce((a, b) => Math.max(a, b), 0) / 8));
}

export function layOut(items: readonly Item[]): Layout {
  const { cells, rows } = makeCells(items);
  const width = placeAcross(rows);
  const tops = new Map<Cell, number>();
  /** The line that each lane's piece ends, for the next piece to continue. */
  const openLines = new Map<Cell, Point[]>();
  const lines: Point[][] = [];
  const arrivals: Point[] = [];
  let bottom = 0;
  for (const row of rows) {
    const top = row === rows[0] ? 0 : bottom + gapAbove(row);
    for (const cell of row) {
      tops.set(cell, top);
      for (const { from, x } of portsOf(cell)) {
        let line = cell.isLane ? openLines.get(from) : undefined;
        if (line === undefined) {
          line = from.isLane ? [] : [{ x: from.x, y: (tops.get(from) ?? 0) + from.height }];
          lines.push(line);
        }
        // Lines go sideways only between rows, where there are no boxes.
        line.push({ x: from.x, y: bottom }, { x, y: top });
        if (cell.isLane) openLines.set(cell, line);
        else arrivals.push({ x, y: top });
      }
    }
    bottom = top + row.reduce((height, cell) => Math.max(height, cell.height), 0);
    for (const cell of row) openLines.get(cell)?.push({ x: cell.x, y: bottom });
  }
  const corners = cells.map((cell) => ({ x: cell.x - cell.width / 2, y: tops.get(cell) ?? 0 }));
  return { width, height: bottom, corners, lines, arrivals };
}
