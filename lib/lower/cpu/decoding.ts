// The launches of a generator's own ops.
import { ceilDiv } from '../../ir/derived.js';
import { plus, product, times } from '../../ir/size.js';
import { knownEqual } from '../../ir/symbols.js';
import { drawRunLength, drawTokens } from '../../ops/draw-tokens.js';
import { writePages } from '../../ops/pages.js';
import { freshPlace } from '../../program/place.js';
import { cpuRule } from './planner.js';
import type { CpuRule } from './planner.js';

export const decodingRules: readonly CpuRule[] = [
  cpuRule(writePages, (planner, { inputs }, pages) => {
    const [slots, key, value] = inputs.slice(1).map((input) => {
      const place = planner.placeOf(input);
      return knownEqual(place.strides[place.strides.length - 1], 1) ? place : planner.dense(place, place.shape);
    });
    planner.launch('writePages', { slots, key, value, pages }, times(product(key.shape), 2));
  }),
  cpuRule(drawTokens, (planner, { inputs }, output) => {
    const [logits, settings, edits, masks] = inputs.map((input) => planner.densePlaceOf(input));
    const [rows, length] = logits.shape;
    const workspace = freshPlace({ shape: [rows, plus(length, ceilDiv(length, drawRunLength))], dtype: 'float32' });
    planner.launch('drawTokens', { logits, settings, edits, masks, workspace, output }, product([rows, length, 8]));
  }),
];
