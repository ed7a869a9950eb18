// What lowering tells about each kernel, for `explain` and the logs.
import { originOf } from '../ir/node.js';
import { formatShape, formatType } from '../ir/shape.js';
import type { ExternalKernel, FusedKernel } from '../loops/schedule.js';
import { isControl, resultTypes } from '../ops/control.js';
import { log } from '../support/log.js';

export interface KernelReport {
  /** The kernel's name in the source, or the prebuilt one's. Equal kernels share a name. */
  readonly name: string;
  /** The ops that it fuses, as the function called them or the passes recognised them. */
  readonly ops: readonly string[];
  readonly description: string;
}

export function reportOf(kernel: FusedKernel | ExternalKernel, name: string): KernelReport {
  if (kernel.kind === 'external') {
    const { node } = kernel;
    const types = isControl(node) ? resultTypes(node) : [node];
    return { name, ops: [originOf(node).label], description: types.map(formatType).join(', ') };
  }
  const { domain, tiled, matmul, ops } = kernel;
  const loops = formatShape([domain.outer, domain.reduced, domain.inner].filter((size) => size !== 1));
  const walk = tiled ? 'tiles over' : domain.reduced === 1 ? 'loop over' : 'reduction over';
  const shape = matmul ? `${matmul.op.label} of depth ${matmul.inputs[1].shape.at(-2)?.toString()} into` : walk;
  return { name, ops: [...new Set(ops.map(originOf))].map(({ label }) => label), description: `${shape} ${loops}` };
}

export function logFusion(reports: readonly KernelReport[]): void {
  log('fusion', () =>
    reports.map(({ name, description, ops }) => `\n  ${name}: ${description}: ${ops.join(' ')}`).join(''),
  );
}
