// An input's elements, on their way to a file and back. A strided one keeps its strides, which the kernels depend on.
import type { Backend } from '../../backend/backend.js';
import { makeView } from '../../execute/view.js';
import type { View } from '../../execute/view.js';
import type { Layout } from '../../ir/layout.js';
import { isFloat } from '../../support/dtype.js';
import type { DType } from '../../support/dtype.js';
import { tensor } from '../../tensor/from-data.js';
import { Generator, randn } from '../../tensor/functions/random.js';
import { arrayNameOf } from '../../tensor/host.js';
import type { TensorData } from '../../tensor/host.js';
import type { Tensor } from '../../tensor/tensor.js';
import { tensorOf } from './compare.js';

export interface InputForm extends Omit<Layout<number>, 'offset'> {
  readonly dtype: DType;
}

/** From the first element to the last. */
function spanOf({ shape, strides }: InputForm): number {
  return shape.includes(0) ? 0 : shape.reduce((end, size, dim) => end + (size - 1) * strides[dim], 1);
}

function spread(span: Tensor, { device }: Backend, form: InputForm): View {
  const { storage, offset } = span.to(device).materialise('eagerUse');
  return makeView(storage, form.dtype, { ...form, offset });
}

/** Random floats, or zeros and ones, which are sound as indices and as masks. */
export function madeUp(backend: Backend, form: InputForm, seed: number): View {
  const draws = randn([spanOf(form)], { generator: new Generator(seed) });
  return spread((isFloat(form.dtype) ? draws : draws.gt(0)).to(form.dtype), backend, form);
}

export function toBytes(backend: Backend, view: View): Uint8Array {
  const span = makeView(view.storage, view.dtype, { shape: [spanOf(view)], strides: [1], offset: view.offset });
  const { buffer, byteOffset, byteLength } = tensorOf({ backend }, span).dataSync();
  return new Uint8Array(buffer, byteOffset, byteLength);
}

export function fromBytes(backend: Backend, form: InputForm, bytes: Uint8Array): View {
  const ArrayType = Reflect.get(globalThis, arrayNameOf(form.dtype)) as new (buffer: ArrayBuffer) => TensorData;
  const elements = new ArrayType(Uint8Array.from(bytes).buffer);
  return spread(tensor(elements, { dtype: form.dtype, shape: [spanOf(form)] }), backend, form);
}
