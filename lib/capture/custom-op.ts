import { formatShape, formatType } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { describeValue } from '../support/describe.js';
import type { DType } from '../support/dtype.js';
import { checkFits, checkTensor, mixedDevices } from '../tensor/apply.js';
import { checkArity, checkDType, checkOptions, checkShape } from '../tensor/arguments.js';
import { tensor } from '../tensor/from-data.js';
import { arrayNameOf } from '../tensor/host.js';
import type { TensorData } from '../tensor/host.js';
import { activeRecorder, withoutRecorder } from '../tensor/recorder.js';
import type { Tensor } from '../tensor/tensor.js';
import { activeCall } from './call.js';
import { customOpBreak } from './reasons.js';

export interface TensorMeta {
  readonly shape: readonly number[];
  readonly dtype: DType;
}

type Elements = ArrayLike<number | bigint>;

export interface CustomOp<Arrays extends Elements[] = Float32Array[]> {
  /** For errors and graph breaks. */
  name: string;
  /** From the inputs' shapes and dtypes to the output's. It may throw to refuse them. */
  meta: (...inputs: TensorMeta[]) => TensorMeta;
  /**
   * From copies of the inputs' elements, as `dataSync()` gives them, to the output's. `this` has their shapes.
   * Annotate the parameters that are not float32.
   */
  run: (this: { inputs: readonly TensorMeta[]; output: TensorMeta }, ...inputs: Arrays) => Elements;
}

function checkMeta(name: string, meta: TensorMeta): TensorMeta {
  if (typeof meta !== 'object' || meta === null) {
    throw new TypeError(`${name}: meta must return { shape, dtype }, not ${describeValue(meta)}`);
  }
  const output = { shape: Object.freeze(checkShape(name, meta.shape)), dtype: checkDType(name, meta.dtype) };
  checkFits(name, output);
  return Object.freeze(output);
}

function checkElements(name: string, elements: unknown, output: TensorMeta): TensorData {
  const found = ArrayBuffer.isView(elements) ? (elements as TensorData)[Symbol.toStringTag] : describeValue(elements);
  const expected = arrayNameOf(output.dtype);
  if (found !== expected) {
    throw new TypeError(`${name}: run must return ${expected} for ${formatType(output)}, not ${found}`);
  }
  const { length } = elements as TensorData;
  if (length !== product(output.shape)) {
    throw new RangeError(`${name}: run returned ${length} elements, but meta gave ${formatShape(output.shape)}`);
  }
  return elements as TensorData;
}

/** An op that is written in JavaScript. It needs its inputs' values, so the graph that computes them breaks at it. */
export function customOp<Arrays extends Elements[] = Float32Array[]>(
  definition: CustomOp<Arrays>,
): (...inputs: { [At in keyof Arrays]: Tensor }) => Tensor {
  checkArity('customOp', arguments, 1);
  const { name, meta, run } = checkOptions('customOp', definition, ['name', 'meta', 'run']);
  if (typeof name !== 'string' || name === '') {
    throw new TypeError(`customOp: name must be a string that is not empty, not ${describeValue(name)}`);
  }
  if (typeof meta !== 'function' || typeof run !== 'function') {
    throw new TypeError(
      `customOp: meta and run must be functions, not ${[meta, run].map(describeValue).join(' and ')}`,
    );
  }
  const reason = customOpBreak(name);

  const op = (...tensors: Tensor[]): Tensor => {
    const inputs = tensors.map((input) => ({ shape: checkTensor(name, input).shape, dtype: input.dtype }));
    const output = checkMeta(name, meta(...inputs));
    const device = tensors[0]?.device;
    for (const input of tensors) if (input.device !== device) throw mixedDevices(name, device, input.device);
    activeRecorder()?.forbidReplay?.(reason.reason);
    const call = activeCall();
    if (call?.isComputing(tensors)) call.interrupt(reason, tensors);
    const arrays = tensors.map((input) => input.dataSync());
    const elements = withoutRecorder<unknown>(() => Reflect.apply(run, { inputs, output }, arrays));
    return tensor(checkElements(name, elements, output), { ...output, device });
  };
  return Object.defineProperty(op, 'name', { value: name });
}
