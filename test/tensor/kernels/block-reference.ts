// The block product in plain integers, with each float32 rounding where the kernels have it.
import type { Tensor } from '../../../lib/index.js';
import { unevenNibbles } from '../../../lib/ops/block-product.js';
import { native } from '../../../lib/runtime/addon.js';
import { range } from '../../../lib/support/collections.js';
import type { BlockWeight, LevelFormat } from '../../../lib/tensor/block-layers.js';

const f = Math.fround;

function multiplyAdd(a: number, b: number, c: number): number {
  return f(native().instructionSet === 'baseline' ? f(a * b) + c : a * b + c);
}

export interface RoundedBlock {
  readonly levels: number[];
  readonly scale: number;
}

function nearestEven(value: number): number {
  const up = Math.round(value);
  return up - value === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

export function roundBlock(given: ArrayLike<number>): RoundedBlock {
  const values = range(32).map((at) => given[at] ?? 0);
  if (!values.every(Number.isFinite)) return { levels: values.map(() => 0), scale: NaN };
  const pairs = range(16).map((at) => f(values[2 * at] + values[2 * at + 1]));
  const peak = Math.max(...[...values, ...pairs].map(Math.abs));
  const eighths = range(8).map(() => 0);
  values.forEach((value, at) => (eighths[at % 8] = multiplyAdd(value, value, eighths[at % 8])));
  const [first, second] = [0, 2].map((at) =>
    f(f(eighths[at] + eighths[at + 4]) + f(eighths[at + 1] + eighths[at + 5])),
  );
  const isOrdinary = peak > 2 ** -50 && peak < 2 ** 60;
  const byLength = isOrdinary ? f(Math.sqrt(Math.max(first, second))) * f(1 / 179) : peak * f(4 / 179);
  const scale = f(Math.max(peak * f(1 / 127), byLength, 2 ** -120));
  return { levels: values.map((value) => nearestEven(f(value * f(1 / scale)))), scale };
}

export function roundRow(row: Float32Array): RoundedBlock[] {
  return range(Math.ceil(row.length / 32)).map((block) => roundBlock(row.subarray(32 * block, 32 * block + 32)));
}

/** One for each weight, row after row. */
export function levelsOf({ levels }: BlockWeight, format: LevelFormat): Int8Array {
  const stored = levels.dataSync('int32');
  if (format === 'int8') return Int8Array.from(stored);
  return Int8Array.from({ length: 2 * stored.length }, (_, at) => {
    const nibble = (stored[at >> 1] >> (4 * (at & 1))) & 15;
    return format === 'int4' ? nibble - 8 : unevenNibbles[nibble];
  });
}

/** `[rows, outputs]`. */
export function referenceProducts(rows: RoundedBlock[][], weight: BlockWeight, format: LevelFormat): number[] {
  const levels = levelsOf(weight, format);
  const [multipliers, scales] = [weight.multipliers, weight.scales].map((each) => each.dataSync('float32'));
  return rows.flatMap((blocks) =>
    Array.from(scales, (scale, output) => {
      let total = 0;
      blocks.forEach((block, index) => {
        const position = output * blocks.length + index;
        let sum = 0;
        for (let level = 0; level < 32; level++) sum += block.levels[level] * levels[32 * position + level];
        total = multiplyAdd(f(sum * multipliers[position]), block.scale, total);
      });
      return f(total * scale);
    }),
  );
}

export function rowsOf(matrix: Tensor): Float32Array[] {
  const [values, depth] = [matrix.dataSync('float32'), matrix.size(-1)];
  return range(values.length / depth).map((row) => values.subarray(row * depth, (row + 1) * depth));
}
