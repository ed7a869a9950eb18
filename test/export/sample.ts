// The function in test/fixtures/export. A file there is never written again: it stands for those that users have.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { programs } from './programs.js';

export const sample = ({ x }: { x: Tensor }, { scale }: { scale: number }) => ({
  results: Object.values(programs).flatMap((program) => program(x.mul(scale))),
  label: 'sample',
});

export const sampleInput = (rows: number, columns: number) =>
  tf
    .arange(1, rows * columns + 1)
    .mul(0.7)
    .sin()
    .reshape([rows, columns]);

export const sampleSizes = [
  [1, 1],
  [3, 2],
] as const;

export const flattened = (results: readonly Tensor[]) => results.map((result) => result.to('float64').flatten());
