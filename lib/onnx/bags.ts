import type { Graph } from './graph.js';
import type { ModelContext } from './node-info.js';
export function recogniseBags(_graph: Graph, _context: ModelContext): void {}
