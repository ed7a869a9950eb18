import * as build from '../ir/build.js';
import { composite, floatComposite, sameAsInput } from './composite.js';

// Not maximum(x, 0): this keeps NaN too, in one comparison.
export const relu = composite(
  'relu',
  ([input]) => {
    if (input.dtype === 'bool') throw new TypeError('relu: does not take bool tensors');
    return input;
  },
  ([x]) => build.where(build.lt(x, 0), build.scalar(0, x.dtype), x),
);

export const sigmoid = floatComposite('sigmoid', sameAsInput, ([x]) =>
  build.div(1, build.add(1, build.exp(build.neg(x)))),
);

export const silu = floatComposite('silu', sameAsInput, ([x]) => build.div(x, build.add(1, build.exp(build.neg(x)))));

export const gelu = floatComposite('gelu', sameAsInput, ([x]) =>
  build.mul(build.mul(x, 0.5), build.add(1, build.erf(build.mul(x, Math.SQRT1_2)))),
);

export const geluTanh = floatComposite('gelu', sameAsInput, ([x]) => {
  const cubic = build.add(x, build.mul(build.mul(build.mul(x, x), x), 0.044715));
  return build.mul(build.mul(x, 0.5), build.add(1, build.tanh(build.mul(cubic, Math.sqrt(2 / Math.PI)))));
});

export const leakyRelu = floatComposite('leakyRelu', sameAsInput, ([x, slope]) =>
  build.where(build.lt(0, x), x, build.mul(x, slope)),
);
