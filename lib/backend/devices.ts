import { Gpu } from '../runtime/cuda/gpu.js';
import { CudaUnavailableError } from '../runtime/cuda/libraries.js';
import { getOrAdd } from '../support/collections.js';
import { describeValue } from '../support/describe.js';
import type { Backend, Device } from './backend.js';
import { cpu } from './cpu.js';
import { CudaBackend } from './cuda.js';

export type { Device } from './backend.js';

const gpus = new Map<Device, Backend>();

export function isDevice(value: unknown): value is Device {
  return typeof value === 'string' && /^(?:cpu|cuda(?::(?:0|[1-9]\d{0,3}))?)$/.test(value);
}

function openGpu(device: Device): Backend {
  if (!isDevice(device)) throw new TypeError(`${describeValue(device)} is not a device: use "cpu", "cuda" or "cuda:1"`);
  try {
    return new CudaBackend(device, new Gpu(Number(device.split(':')[1] ?? 0)));
  } catch (cause) {
    if (!(cause instanceof CudaUnavailableError)) throw cause;
    throw new Error(`device "${device}" is not available: ${cause.message}`, { cause });
  }
}

/** Asking for a GPU never silently gives the CPU. */
export function backendOf(device: Device): Backend {
  if (device === 'cpu') return cpu;
  const name = device === 'cuda:0' ? 'cuda' : device;
  return getOrAdd(gpus, name, () => openGpu(name));
}

/** Throws unless it is there. Returns the name that its tensors have. */
export function checkDevice(device: Device): Device {
  return backendOf(device).device;
}
