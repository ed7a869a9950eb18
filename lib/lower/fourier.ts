// How the Fourier transforms become rows for a kernel, on any device.
import { permuteLayout } from '../ir/layout.js';
import type { NodeWith } from '../ir/node.js';
import { product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { fourierCore, framedFourier } from '../ops/fourier.js';
import { freshPlace, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import type { Planner } from './planner.js';
import type { KernelRule } from './target.js';

/** The input and the output are [batch, rows, elements, parts]. */
export interface RowTransform {
  readonly input: Place;
  readonly window: Place | undefined;
  readonly output: Place;
  readonly length: Size;
  readonly inverse: boolean;
}

export function workOf({ output, length }: RowTransform): Size {
  return times(product([...output.shape.slice(0, 2), length]), 16);
}

const permuted = (place: Place, dims: readonly number[]): Place =>
  placeIn(place.allocation, permuteLayout(place, dims));

/** The CPU takes several rows at once, so the longer of the two dimensions that are not transformed gives the rows. */
function asRows(place: Place): Place {
  return permuted(place, hintOf(place.shape[0]) > hintOf(place.shape[2]) ? [2, 0, 1, 3] : [0, 2, 1, 3]);
}

/** With the two parts apart, a vector of frames is stored whole, and so is read by what takes their magnitudes. */
function partsApart({ shape: [batch, bins, frames], dtype }: NodeWith<unknown>): Place {
  return permuted(freshPlace({ shape: [2, batch, bins, frames], dtype }), [1, 2, 3, 0]);
}

export function fourierRules<P extends Planner>(launch: (planner: P, rows: RowTransform) => void): KernelRule<P>[] {
  const whole: KernelRule<P, { inverse: boolean }> = {
    op: fourierCore,
    plan(planner, { inputs, attrs: { inverse }, sizes: [length] }, result) {
      const [input, output] = [planner.placeOf(inputs[0]), result].map(asRows);
      launch(planner, { input, window: undefined, output, length, inverse });
    },
  };
  const framed: KernelRule<P, { hop: number }> = {
    op: framedFourier,
    place: partsApart,
    plan(planner, { inputs, attrs: { hop }, shape: [batch, , count] }, result) {
      const [{ allocation, strides, offset }, window] = [planner.placeOf(inputs[0]), planner.densePlaceOf(inputs[1])];
      const [length] = window.shape;
      const frames = placeIn(allocation, {
        shape: [batch, length, count, 1],
        strides: [strides[0], strides[1], count === 1 ? 0 : times(strides[1], hop), 0],
        offset,
      });
      launch(planner, { input: asRows(frames), window, output: asRows(result), length, inverse: false });
    },
  };
  return [whole, framed];
}
