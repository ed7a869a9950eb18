// The launches of a generator's own ops.
import { dtypeName } from '../../codegen/cpp-names.js';
import { product } from '../../ir/size.js';
import { drawTokens } from '../../ops/draw-tokens.js';
import { writePages } from '../../ops/pages.js';
import { freshPlace } from '../../program/place.js';
import { cudaRule, gridFor } from './planner.js';
import type { CudaRule } from './planner.js';

const [header, threads] = ['decoding.h', 256];

export const decodingRules: readonly CudaRule[] = [
  cudaRule(writePages, (planner, { inputs, dtype }, pages) => {
    const [slots, key, value] = inputs.slice(1).map((input) => planner.densePlaceOf(input));
    planner.call({
      header,
      callee: `writePages<${dtypeName(dtype)}>`,
      operands: [slots, key, value, pages],
      sizes: [key.shape[0], ...pages.shape.toSpliced(1, 1), ...pages.strides.slice(0, 4)],
      work: product(key.shape),
      grid: gridFor(product(key.shape)),
    });
  }),
  cudaRule(drawTokens, (planner, { inputs }, output) => {
    const [logits] = inputs;
    const rest = inputs.length > 2 ? 'p2, p3, p4, p5' : 'nullptr, nullptr, p2, p3';
    planner.call({
      header,
      body: `drawTokens<${threads}>(p0, p1, ${rest}, s0, s1, s2);`,
      operands: [...inputs.map((input) => planner.densePlaceOf(input)), freshPlace(logits), output],
      sizes: [...logits.shape, ...output.shape],
      work: product(logits.shape),
      grid: { threads, blocks: logits.shape[0] },
    });
  }),
];
