// Fourier transforms. There is no complex dtype: a last dimension of 2 holds the real and the imaginary part.
import * as build from '../ir/build.js';
import { floorDiv } from '../ir/derived.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape, formatType, hintsOf } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { minus, plus, product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { isDType, isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { composite, floatComposite, opaque } from './composite.js';
import { padModes, padWith, takeAlong } from './padding.js';

/** The tables of a longer transform could pass the limit on a buffer's size. */
export const maxFftLength = 2 ** 24;

/** Which direction divides by the length. `'ortho'` divides both by its square root. */
export const fftNorms = ['backward', 'forward', 'ortho'] as const;

export type FftNorm = (typeof fftNorms)[number];

/**
 * Transforms [outer, elements, inner, parts] along its elements, with no scaling. A real tensor has 1 part, and a
 * complex one 2. Sizes: the length, and the result's elements and parts.
 */
export const fourierCore = opaque<{ readonly inverse: boolean }>(
  'fft.core',
  ([{ shape, dtype }], _, [, elements, parts]) => ({ shape: [shape[0], elements, shape[2], parts], dtype }),
);

/** From [batch, time] and a window to [batch, bins, frames, 2]. Sizes: the bins, the frames. */
export const framedFourier = opaque<{ readonly hop: number }>('stft.core', ([{ shape, dtype }], _, sizes) => ({
  shape: [shape[0], ...sizes, 2],
  dtype,
}));

export interface FftAttrs {
  readonly dim: number;
  readonly norm: FftNorm;
}

function checkLength(op: string, length: Size): void {
  if (hintOf(length) < 1 || hintOf(length) > maxFftLength)
    throw new RangeError(`${op}: cannot transform ${hintOf(length)} points, only 1 to ${maxFftLength}`);
}

/** The shape without the dimension of the two parts. */
export function complexShape(op: string, shape: Shape): Shape {
  if (shape.length < 2 || !assumeEqual(shape[shape.length - 1], 2)) {
    throw new RangeError(
      `${op}: takes complex values as [..., length, 2], with the real and imaginary parts last, not ${formatShape(hintsOf(shape))}`,
    );
  }
  return shape.slice(0, -1);
}

const binsOf = (length: Size): Size => plus(floorDiv(length, 2), 1);

/** Sizes: the length, unless it follows from the input. */
function transform(name: string, inverse: boolean, real?: 'input' | 'output') {
  const lengthOf = (shape: Shape, dim: number, sizes: Shape): Size =>
    sizes.at(0) ?? (real === 'output' ? times(minus(shape[dim], 1), 2) : shape[dim]);
  const op = floatComposite<FftAttrs>(
    name,
    ([{ shape, dtype }], { dim }, sizes) => {
      const elements = real === 'input' ? shape : complexShape(name, shape);
      if (dim >= elements.length) throw new RangeError(`${name}: dimension ${dim} holds the two parts`);
      const length = lengthOf(shape, dim, sizes);
      checkLength(name, length);
      const result = elements.with(dim, real === 'input' ? binsOf(length) : length);
      return { shape: real === 'output' ? result : [...result, 2], dtype };
    },
    ([input], { attrs: { dim, norm }, sizes, shape }) => {
      const length = lengthOf(input.shape, dim, sizes);
      const inner = product(input.shape.slice(dim + 1, real === 'input' ? undefined : -1));
      const sections = [product(shape.slice(0, dim)), input.shape[dim], inner, real === 'input' ? 1 : 2];
      const outcome = [length, shape[dim], real === 'output' ? 1 : 2];
      const sums = build.reshape(makeNode(fourierCore, [build.reshape(input, sections)], { inverse }, outcome), shape);
      return norm === (inverse ? 'forward' : 'backward') ? sums : scaledDown(sums, length, norm === 'ortho');
    },
  );
  storable(op, {
    operands: 't',
    attrs: { dim: is.dim, norm: is.oneOf(fftNorms) },
    sizes: is.positive,
    check(_, __, sizes) {
      if (sizes.length > 1) throw new RangeError(`${name}: takes one length at most`);
    },
  });
  return op;
}

function scaledDown(sums: Node, length: Size, byRoot: boolean): Node {
  const count = build.count(length, sums.dtype);
  return build.div(sums, byRoot ? build.sqrt(count) : count);
}

export const fft = transform('fft', false);
export const ifft = transform('ifft', true);
export const rfft = transform('rfft', false, 'input');
export const irfft = transform('irfft', true, 'output');

export interface StftAttrs {
  readonly length: number;
  readonly hop: number;
  /** How each end is padded by half a frame, if it is. */
  readonly padding: (typeof padModes)[number] | 'none';
  readonly normalized: boolean;
  readonly onesided: boolean;
}

const marginOf = ({ length, padding }: StftAttrs): number => (padding === 'none' ? 0 : Math.floor(length / 2));

function stftType([input, window]: readonly TensorType[], attrs: StftAttrs): TensorType {
  const { length, hop, padding, onesided } = attrs;
  const { shape, dtype } = input;
  if (shape.length < 1 || shape.length > 2)
    throw new RangeError(`stft: takes [time] or [batch, time], not ${formatShape(hintsOf(shape))}`);
  checkLength('stft', length);
  if (window.dtype !== dtype) throw new TypeError(`stft: the window is ${window.dtype}, and the input ${dtype}`);
  if (window.shape.length !== 1 || hintOf(window.shape[0]) < 1 || hintOf(window.shape[0]) > length)
    throw new RangeError(`stft: a window of ${formatType(window)} does not fit frames of ${length}`);
  const [time, margin] = [shape[shape.length - 1], marginOf(attrs)];
  const padded = { none: 0, constant: 0, replicate: 1, circular: margin, reflect: margin + 1 }[padding];
  const least = Math.max(length - 2 * margin, padded);
  if (hintOf(time) < least) {
    const how = padding === 'none' ? '' : ` with padMode "${padding}"`;
    throw new RangeError(`stft: frames of ${length}${how} need at least ${least} samples, not ${hintOf(time)}`);
  }
  const frames = floorDiv(plus(time, 2 * margin - length + hop), hop);
  return { shape: [...shape.slice(0, -1), onesided ? binsOf(length) : length, frames, 2], dtype };
}

/** Only the margins are looked up, so the long middle is a plain copy. */
function withMargins(signal: Node, attrs: StftAttrs): Node {
  const { padding } = attrs;
  const margin = marginOf(attrs);
  if (padding === 'none' || margin === 0) return signal;
  if (padding === 'constant') return padWith(signal, 1, margin, margin, build.scalar(0, signal.dtype));
  const [steps, last] = [build.iota(margin), build.count(minus(signal.shape[1], 1), 'int64')];
  const [before, after] = {
    reflect: () => [build.sub(margin, steps), build.sub(last, build.add(steps, 1))],
    replicate: () => [build.scalar(0, 'int64'), last].map((position) => build.expand(position, [margin])),
    circular: () => [build.add(build.sub(steps, margin - 1), last), steps],
  }[padding]();
  return build.cat([takeAlong(signal, 1, before), signal, takeAlong(signal, 1, after)], 1);
}

/** Operands: the signal, and a window that is centred in a frame. */
export const stft = floatComposite<StftAttrs>('stft', stftType, ([input, window], { attrs, shape }) => {
  const { length, hop, normalized } = attrs;
  const spare = minus(length, window.shape[0]);
  const whole = padWith(window, 0, floorDiv(spare, 2), minus(spare, floorDiv(spare, 2)), build.scalar(0, window.dtype));
  const operands = [withMargins(build.asMatrix(input), attrs), normalized ? scaledDown(whole, length, true) : whole];
  return build.reshape(makeNode(framedFourier, operands, { hop }, shape.slice(-3, -1)), shape);
});

/** `a - b cos(t) + c cos(2t)` over one period. Operands: a, b, c. Sizes: the length. */
export const cosineWindow = composite<{ readonly dtype: DType; readonly periodic: boolean }>(
  'cosineWindow',
  (_, { dtype }, shape) => ({ shape, dtype }),
  ([a, b, c], { attrs, shape: [length] }) => {
    const count = build.count(length, 'float64');
    const period = attrs.periodic ? count : build.sub(count, 1);
    const turns = build.div(build.cast(build.iota(length), 'float64'), period);
    const wave = (factor: Node, cycles: number): Node =>
      build.mul(factor, build.cos(build.mul(turns, 2 * Math.PI * cycles)));
    const values = build.add(build.sub(a, wave(b, 1)), wave(c, 2));
    return build.cast(build.where(build.ne(count, 1), values, 1), attrs.dtype);
  },
);

storable(stft, {
  operands: 'tt',
  attrs: {
    length: is.positive,
    hop: is.between(1, 2 ** 32),
    padding: is.oneOf([...padModes, 'none']),
    normalized: is.flag,
    onesided: is.flag,
  },
});
storable(cosineWindow, {
  operands: 'nnn',
  attrs: { dtype: (dtype) => isDType(dtype) && isFloat(dtype), periodic: is.flag },
  sizes: [is.size],
});
