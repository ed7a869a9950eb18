import { describeValue } from '../support/describe.js';
import type { Backend } from './backend.js';
import { cpu } from './cpu.js';

export type Device = 'cpu' | 'cuda' | `cuda:${number}`;

export function isDevice(value: unknown): value is Device {
  return typeof value === 'string' && /^(?:cpu|cuda(?::\d+)?)$/.test(value);
}

/** Asking for a GPU never silently gives the CPU. */
export function backendOf(device: Device): Backend {
  if (device === 'cpu') return cpu;
  if (!isDevice(device)) throw new TypeError(`${describeValue(device)} is not a device: use "cpu"`);
  throw new Error(`device "${device}" is not available: this version of tracefuse runs on the CPU only`);
}
