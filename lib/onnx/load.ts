import { fileURLToPath } from 'node:url';
import { types } from 'node:util';
import { withFile } from '../io/files.js';
import { describeValue } from '../support/describe.js';
import { checkArity, checkDevice, checkOptions } from '../tensor/arguments.js';
import type { Device } from '../tensor/index.js';
import { withoutRecorder } from '../tensor/recorder.js';
import { loadConstants } from './constants.js';
import { located } from './errors.js';
import { resolveGraph, trueInputsOf } from './graph.js';
import { OnnxModel } from './model.js';
import { checkSupported } from './operators/index.js';
import { linkProgram } from './program.js';
import { decodeModel } from './proto.js';
import { declare } from './signature.js';
import { sourceOfBytes, sourceOfFile } from './source.js';
import type { Source } from './source.js';

export interface LoadOnnxOptions {
  device?: Device;
}

async function loadFrom(source: Source, device: Device): Promise<OnnxModel> {
  try {
    const { opset, graph, tensors } = decodeModel(source.bytes);
    checkSupported(graph, opset);
    const inputs = trueInputsOf(graph).map((info) => declare('input', info));
    const outputs = graph.outputs.map((info) => declare('output', info));
    const constants = await loadConstants(tensors, source, device);
    const program = linkProgram(resolveGraph(graph, constants), { opset, device, constants });
    return new OnnxModel(inputs, outputs, device, program);
  } catch (error) {
    throw located(source.path ?? 'loadOnnx', error);
  }
}

/** Loads an ONNX model from its file, or from its bytes. One with external data needs the file. */
export async function loadOnnx(
  model: string | URL | Uint8Array | ArrayBuffer,
  options?: LoadOnnxOptions,
): Promise<OnnxModel> {
  checkArity('loadOnnx', arguments, 2);
  const device = checkDevice(checkOptions('loadOnnx', options, ['device']).device ?? 'cpu');
  const from = model instanceof URL ? fileURLToPath(model) : model;
  return await withoutRecorder(() => {
    if (types.isUint8Array(from)) return loadFrom(sourceOfBytes(from), device);
    if (types.isArrayBuffer(from)) return loadFrom(sourceOfBytes(new Uint8Array(from)), device);
    if (typeof from !== 'string' || from === '')
      throw new TypeError(`loadOnnx: expected a path or bytes, not ${describeValue(from)}`);
    return withFile(from, async (file, size) => loadFrom(await sourceOfFile(from, file, size), device));
  });
}
