// Every reason to break a graph.
import type { Demand } from '../tensor/recorder.js';
import { formatSite } from './site.js';
import type { Site } from './site.js';

export interface GraphBreak extends Site {
  readonly reason: string;
  readonly hint: string;
}

export const breakReasons: Readonly<Record<Demand, Pick<GraphBreak, 'reason' | 'hint'>>> = {
  hostRead: { reason: "JavaScript read a tensor's value", hint: 'use where(), or read it after the call' },
  print: { reason: 'a tensor was printed', hint: 'print its shape instead, or print it after the call' },
  dataShape: {
    reason: "an op's shape depends on the data",
    hint: 'keep the shape fixed with where() or maskedFill(), or give the op its size',
  },
  eagerUse: {
    reason: 'code outside the call used one of its tensors',
    hint: 'return the tensor, and use it once the call has ended',
  },
};

export function formatBreak(found: GraphBreak): string {
  return `graph break at ${formatSite(found)}: ${found.reason}. To avoid it, ${found.hint}`;
}

/** What `fullgraph: true` throws in place of a graph break. */
export class GraphBreakError extends Error {
  override readonly name = 'GraphBreakError';
}
