// V8 frees tensors in bursts, and glibc then hands their pages back, so that each new tensor starts on fresh ones. Filling
// those takes longer than most kernels do. A process that keeps making tensors therefore has malloc keep them.
import { native } from './addon.js';

export const largeBytes = 1 << 20;
const keepAfterBytes = 128 << 20;

/** From here on, the faults of a tensor's fresh pages show in the time of a call. */
const mediumBytes = 32 << 10;

let allocatedBytes = 0;
let largeAllocatedBytes = 0;

/** Whoever has tuned malloc knows better. */
function isTuned(): boolean {
  const { GLIBC_TUNABLES = '', ...others } = process.env;
  return (
    /glibc\.malloc\.(trim|mmap)_/.test(GLIBC_TUNABLES) ||
    Object.keys(others).some((name) => /^MALLOC_(TRIM|MMAP)_/.test(name))
  );
}

export function hasHighChurn(): boolean {
  return largeAllocatedBytes > keepAfterBytes;
}

/** For a call's inputs and results. Weights are made once, and do not count. */
export function noteAllocated(bytes: number): void {
  if (bytes >= largeBytes) largeAllocatedBytes += bytes;
  if (bytes < mediumBytes || allocatedBytes > keepAfterBytes) return;
  allocatedBytes += bytes;
  if (allocatedBytes > keepAfterBytes && !isTuned()) native().addon.keepFreedPages();
}
