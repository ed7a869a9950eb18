import type { Device } from '../backend/devices.js';
import { isJsonObject } from '../io/json.js';
import { describeValue, messageOf } from '../support/describe.js';
import { decodeFunction } from './codec.js';
import { graphPart, readContainer } from './file.js';
import type { Contents } from './file.js';
import type { ExportedFunction } from './graph.js';
import { shippedIn } from './kernels.js';
import { Runner } from './runner.js';
import { formatVersion } from './version.js';
import { weightFrom } from './weights.js';

function unreadable(path: string, cause: unknown): Error {
  return new Error(`${path}: its graph cannot be read: ${messageOf(cause).replace(`${path}: `, '')}`, { cause });
}

export function functionFrom(path: string, { weights, parts }: Contents): ExportedFunction {
  try {
    const data: unknown = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(parts.get(graphPart)));
    const version = isJsonObject(data) ? data.version : undefined;
    if (version === undefined) throw new Error('it has no format version');
    if (version !== formatVersion) {
      const advice = typeof version === 'number' && version > formatVersion ? ': upgrade tracefuse' : '';
      throw new Error(
        `it has format version ${describeValue(version)}, and this release reads ${formatVersion}${advice}`,
      );
    }
    return decodeFunction(data, (layout) => weightFrom(weights, layout));
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

export async function load(path: string, device: Device, trustKernels: boolean): Promise<Runner> {
  const takesKernels = trustKernels && device === 'cpu';
  const contents = await readContainer(path, device, (part) => takesKernels || part === graphPart);
  const exported = functionFrom(path, contents);
  try {
    const shipped = takesKernels ? shippedIn(path, contents.parts) : undefined;
    const runner = new Runner(exported, path, device, { shipped });
    // Each op meets its signature here, so a graph that is wrong fails now and not in some later call.
    for (const [at, { examples }] of exported.graphs.entries()) {
      const needed = shipped === undefined ? examples : examples.slice(0, Math.min(at, 1));
      for (const sizes of needed) runner.rehearse(sizes);
    }
    runner.precompile(exported.graphs[0].examples[0]);
    return runner;
  } catch (cause) {
    throw unreadable(path, cause);
  }
}
