// The options and the steps that the loaders share.
import type { HubOptions } from '../io/hub/snapshot.js';
import type { Config } from '../io/json.js';
import { hubOptionNames } from '../io/model-files.js';
import type { ModelFiles } from '../io/model-files.js';
import { readSafetensors } from '../io/safetensors/load.js';
import type { LoadStateOptions, Module } from '../nn/index.js';
import { checkLimit, defaultMaxQueue } from '../serving/scheduler.js';
import { describeValue, messageOf } from '../support/describe.js';
import { checkDevice, checkFlag, checkInteger, checkOptions } from '../tensor/arguments.js';
import type { Device } from '../tensor/index.js';
import { checkQuantization, quantizeWeights } from './quantize.js';
import type { Quantization } from './quantize.js';
import type { RunnerSettings } from './runner.js';

export interface ModelOptions extends HubOptions {
  device?: Device;
  /**
   * The most tokens in one run. A longer text runs alone. An image counts one for each 16 x 16 pixels that the model
   * sees. The default is 2048.
   */
  maxBatchTokens?: number;
  /** The most calls that wait or run. Further ones fail with a `QueueFullError`. The default is 1024. */
  maxQueue?: number;
  /**
   * Maps the weights in place of reading them. They must then not be written to while the model lives. The default is
   * true for a model from the hub, whose files never change, and false for a folder.
   */
  mmap?: boolean;
  /** Keeps the weights of the linear layers in 8 bits. */
  quantize?: Quantization;
}

export function checkModelOptions(op: string, options: ModelOptions | undefined): ModelOptions & RunnerSettings {
  const checked = checkOptions(op, options, [
    'device',
    'maxBatchTokens',
    'maxQueue',
    'mmap',
    'quantize',
    ...hubOptionNames,
  ]);
  const { device = 'cpu', maxBatchTokens = 2048, maxQueue = defaultMaxQueue, mmap } = checked;
  if (checkInteger(op, 'maxBatchTokens', maxBatchTokens) < 1) {
    throw new RangeError(`${op}: maxBatchTokens must be positive, not ${maxBatchTokens}`);
  }
  checkLimit(op, 'maxQueue', maxQueue);
  if (mmap !== undefined) checkFlag(op, 'mmap', mmap);
  checkQuantization(op, checked.quantize);
  // A device that is not there, like a model that is not supported, is refused before the weights are downloaded.
  return { ...checked, device: checkDevice(device), maxBatchTokens, maxQueue };
}

/** The path of the weights that config.json names, else of the usual ones, with all shards in place. */
export async function fetchWeights(files: ModelFiles, config: Config): Promise<string> {
  const key = 'transformers_weights';
  if (!config.has(key)) return await files.weights();
  const name = config.string(key);
  if (name.endsWith('.safetensors')) return await files.require(name);
  if (/^[^/]+\.safetensors\.index\.json$/.test(name)) return await files.withShards(await files.require(name));
  throw config.error(`${key} ${describeValue(name)} is not supported, only safetensors or their index beside it`);
}

/** Like `fetchWeights`, for a model that is to run: Python would add an adapter's weights to these. */
export async function findWeights(files: ModelFiles, config: Config): Promise<string> {
  const adapter = await files.findIfReachable('adapter_config.json');
  if (adapter !== undefined) {
    throw new Error(`${adapter}: adapters are not supported: save the model after PEFT's merge_and_unload()`);
  }
  return await fetchWeights(files, config);
}

export async function loadWeights(
  module: Module,
  files: ModelFiles,
  config: Config,
  rename: LoadStateOptions['rename'],
  { device, signal, mmap, quantize }: ModelOptions & RunnerSettings,
): Promise<void> {
  const path = await findWeights(files, config);
  const weights = await readSafetensors(path, device, signal, mmap ?? ((): boolean => files.cannotChange));
  try {
    module.loadStateDict(weights, { rename });
  } catch (cause) {
    throw new Error(`${path}: is not the model that config.json describes: ${messageOf(cause)}`, { cause });
  }
  module.to(device);
  if (quantize !== undefined) await quantizeWeights(module, signal);
}
