// A copy between any two layouts, in one dtype. Updates in place save and restore their slices with it.
import { ceilDiv, minOf } from '../../ir/derived.js';
import { isContiguous } from '../../ir/layout.js';
import { product } from '../../ir/size.js';
import type { Launch, Module, Program } from '../../program/program.js';
import { range } from '../../support/collections.js';
import { bytesPerElement } from '../../support/dtype.js';

const threads = 256;
const maxBlocks = 1 << 16;

const wordTypes: Readonly<Record<number, string>> = {
  1: 'unsigned char',
  2: 'unsigned short',
  4: 'unsigned int',
  8: 'unsigned long long',
};

export function stridedCopyModule(elementBytes: number, rank: number): Module {
  const word = wordTypes[elementBytes];
  const dims = range(rank);
  const sizes = dims.map((dim) => `long long size${dim}, long long fromStep${dim}, long long toStep${dim}`);
  const steps = dims.toReversed().map(
    (dim) => `    read += rest % size${dim} * fromStep${dim};
    written += rest % size${dim} * toStep${dim};
    rest /= size${dim};`,
  );
  const source = `extern "C" __global__ void stridedCopy(void* fault, const ${word}* from, ${word}* to, long long count, ${sizes.join(', ')}) {
  for (long long at = blockIdx.x * ${threads}ll + threadIdx.x; at < count; at += gridDim.x * ${threads}ll) {
    long long rest = at, read = 0, written = 0;
${steps.join('\n')}
    to[written] = from[read];
  }
}
`;
  return { source, names: ['stridedCopy'] };
}

/** Replaces each launch that `copyLaunch` has made. */
export function withStridedCopies(
  planned: readonly Launch[],
  given: readonly Module[],
): Pick<Program, 'launches' | 'modules'> {
  const modules = [...given];
  let kernels = modules.reduce((count, { names }) => count + names.length, 0);
  const launches = planned.map((launch): Launch => {
    if (launch.kernel !== 'cast') return launch;
    const [from, to] = launch.operands;
    const { dtype } = from.allocation;
    if (to.allocation.dtype !== dtype) throw new Error(`a copy cannot turn ${dtype} into ${to.allocation.dtype}`);
    if (isContiguous(from) && isContiguous(to)) return { ...launch, kernel: 'memcpy' };
    modules.push(stridedCopyModule(bytesPerElement[dtype], to.shape.length));
    const count = product(to.shape);
    return {
      ...launch,
      kernel: kernels++,
      sizes: [count, ...to.shape.flatMap((size, dim) => [size, from.strides[dim], to.strides[dim]])],
      grid: { threads, blocks: minOf(ceilDiv(count, threads), maxBlocks) },
    };
  });
  return { launches, modules };
}
