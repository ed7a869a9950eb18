import type { Graph } from '../ir/graph.js';
import type { Compilation } from './backend.js';

export function compileForCpu(_: Graph): Compilation {
  throw new Error('the CPU backend has no code generator');
}
