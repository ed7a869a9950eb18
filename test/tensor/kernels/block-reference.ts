// The block product in plain integers, with each float32 rounding where the kernels have it.
import type { Tensor } from '../../../lib/index.js';
import { range } from '../../../lib/support/collections.js';
import type { BlockWeight, LevelFormat } from '../../../lib/tensor/block-layers.js';

const f = Math.fround;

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
  let factor = f(127 / Math.max(2 ** -110, ...[...values, ...pairs].map(Math.abs)));
  const squares = [0, 0, 0, 0];
  values.forEach((value, at) => (squares[at % 4] = f(squares[at % 4] + f(f(value * factor) ** 2))));
  const shrunk = f(179 / f(Math.sqrt(Math.max(f(squares[0] + squares[1]), f(squares[2] + squares[3])))));
  if (shrunk < 1) factor = f(factor * shrunk);
  return { levels: values.map((value) => nearestEven(f(value * factor))), scale: f(1 / factor) };
}

export function roundRow(row: Float32Array): RoundedBlock[] {
  return range(Math.ceil(row.length / 32)).map((block) => roundBlock(row.subarray(32 * block, 32 * block + 32)));
}

/** One for each weight, row after row. */
export function levelsOf({ levels }: BlockWeight, format: LevelFormat): Int8Array {
  const stored = levels.dataSync('int32');
  if (format === 'int8') return Int8Array.from(stored);
  return Int8Array.from({ length: 2 * stored.length }, (_, at) => ((stored[at >> 1] >> (4 * (at & 1))) & 15) - 8);
}

/** `[rows, outputs]`, with a fused multiply-add and without. */
export function referenceProducts(rows: RoundedBlock[][], weight: BlockWeight, format: LevelFormat): Float32Array[] {
  const levels = levelsOf(weight, format);
  const [multipliers, scales] = [weight.multipliers, weight.scales].map((each) => each.dataSync('float32'));
  const [fused, apart] = [0, 1].map(() => new Float32Array(rows.length * scales.length));
  rows.forEach((blocks, row) => {
    for (let output = 0; output < scales.length; output++) {
      const at = row * scales.length + output;
      blocks.forEach((block, index) => {
        const position = output * blocks.length + index;
        let sum = 0;
        for (let level = 0; level < 32; level++) sum += block.levels[level] * levels[32 * position + level];
        const product = f(sum * multipliers[position]);
        fused[at] += product * block.scale;
        apart[at] += f(product * block.scale);
      });
      fused[at] *= scales[output];
      apart[at] *= scales[output];
    }
  });
  return [fused, apart];
}

export function rowsOf(matrix: Tensor): Float32Array[] {
  const [values, depth] = [matrix.dataSync('float32'), matrix.size(-1)];
  return range(values.length / depth).map((row) => values.subarray(row * depth, (row + 1) * depth));
}
