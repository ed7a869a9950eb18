// Reads and runs the calls that the fixture scripts wrote down, with PyTorch's results.
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import * as api from '../../lib/index.js';
import type { Device, DType, Tensor, TensorData } from '../../lib/index.js';
import { formatType } from '../../lib/ir/shape.js';
import { bytesPerElement, widened } from '../../lib/support/dtype.js';
import { elementsIn } from '../../lib/tensor/host.js';

export interface Call {
  readonly op: string;
  readonly args: readonly Argument[];
}

export type Argument =
  | null
  | boolean
  | number
  | string
  | Argument[]
  | Call
  | { tensor: number }
  | { number: string }
  | { bigint: string }
  | { options: Record<string, Argument> };

export interface Case extends Call {
  /** Positions in `stored`. There are none where PyTorch throws. */
  readonly results?: readonly number[];
}

export interface Stored {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly data: TensorData;
}

interface Header {
  readonly tensors: readonly [DType, number[]][];
  readonly groups: Readonly<Record<string, readonly Case[]>>;
}

const groupsRead: Record<string, readonly Case[]> = {};
const storedRead: Stored[] = [];

/** Each file counts its tensors from 0, and here they follow those of the files before. */
function readFixture(url: URL): void {
  const file = gunzipSync(readFileSync(url));
  const headerEnd = file.indexOf('\n');
  const first = storedRead.length;
  const header = JSON.parse(file.toString('utf8', 0, headerEnd), (key, value: unknown) => {
    if (key === 'tensor') return first + (value as number);
    return key === 'results' ? (value as number[]).map((position) => first + position) : value;
  }) as Header;
  Object.assign(groupsRead, header.groups);
  let end = headerEnd + 1;
  for (const [dtype, shape] of header.tensors) {
    const start = end;
    end += shape.reduce((bytes, size) => bytes * size, bytesPerElement[widened(dtype)]);
    storedRead.push({ dtype, shape, data: elementsIn(new Uint8Array(file.subarray(start, end)), widened(dtype)) });
  }
}

const folder = new URL('../fixtures/', import.meta.url);
for (const name of readdirSync(folder).sort()) if (name.endsWith('.bin.gz')) readFixture(new URL(name, folder));

export const groups: Header['groups'] = groupsRead;

export const stored: readonly Stored[] = storedRead;

export function load(position: number, device?: Device): Tensor {
  const { data, dtype, shape } = stored[position];
  return api.tensor(data, { dtype, shape, device });
}

export function describeCall(argument: Argument): string {
  if (argument === null) return 'undefined';
  if (typeof argument !== 'object') return JSON.stringify(argument);
  if (Array.isArray(argument)) return `[${argument.map(describeCall).join(', ')}]`;
  if ('op' in argument) return `${argument.op}(${argument.args.map(describeCall).join(', ')})`;
  if ('tensor' in argument) return formatType(stored[argument.tensor]);
  if ('number' in argument) return argument.number;
  if ('bigint' in argument) return `${argument.bigint}n`;
  const entries = Object.entries(argument.options).map(([name, value]) => `${name}: ${describeCall(value)}`);
  return `{ ${entries.join(', ')} }`;
}

/** The stored tensors that a call reads. */
export function inputsOf(argument: Argument): number[] {
  if (argument === null || typeof argument !== 'object') return [];
  if (Array.isArray(argument)) return argument.flatMap(inputsOf);
  if ('op' in argument) return argument.args.flatMap(inputsOf);
  if ('options' in argument) return Object.values(argument.options).flatMap(inputsOf);
  return 'tensor' in argument ? [argument.tensor] : [];
}

type Functions = Readonly<Record<string, ((...args: unknown[]) => unknown) | undefined>>;

function evaluate(argument: Argument, tensorAt: (position: number) => Tensor): unknown {
  if (argument === null || typeof argument !== 'object') return argument ?? undefined;
  if (Array.isArray(argument)) return argument.map((item) => evaluate(item, tensorAt));
  if ('tensor' in argument) return tensorAt(argument.tensor);
  if ('number' in argument) return Number(argument.number);
  if ('bigint' in argument) return BigInt(argument.bigint);
  if ('options' in argument) {
    const entries = Object.entries(argument.options);
    return Object.fromEntries(entries.map(([name, value]) => [name, evaluate(value, tensorAt)]));
  }
  const args = argument.args.map((item) => evaluate(item, tensorAt));
  const exported = (api as unknown as Functions)[argument.op];
  return exported ? exported(...args) : (args[0] as Functions)[argument.op]?.(...args.slice(1));
}

export function run(call: Call, tensorAt: (position: number) => Tensor = load): Tensor[] {
  const result = evaluate(call, tensorAt) as Tensor | Tensor[] | Record<string, Tensor>;
  return result instanceof api.Tensor ? [result] : Object.values(result);
}
