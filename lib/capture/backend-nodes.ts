// A graph as a custom backend sees it: plain frozen objects, with nothing of the compiler's that it could change.
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { regionsOf } from '../ir/region.js';
import { fromAtom } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { SlotAtom } from '../ir/symbols.js';
import { getKnown } from '../support/collections.js';
import type { DType } from '../support/dtype.js';

/** A number, or an expression such as `'4*s0'` where it changes between calls. `graph.evaluate` gives its value. */
export type BackendNumber = number | string;

export interface BackendNode {
  /** As the graph's text has it: `'linear'`, `'relu'`, `'input'`, or `'scalar'` for an operand that is a number. */
  readonly op: string;
  readonly inputs: readonly BackendNode[];
  readonly dtype: DType;
  readonly shape: readonly BackendNumber[];
  /** The op's options, such as `{ dims, keepdim }`. An input has `{ constant }`, and a scalar `{ value }`. */
  readonly attrs: Readonly<Record<string, unknown>>;
  /** The op's whole numbers that may change between calls, such as a slice's start, length and step. */
  readonly sizes: readonly BackendNumber[];
  /** The graphs of its callbacks, such as a loop's body. */
  readonly bodies: readonly BackendNodes[];
}

export interface BackendNodes {
  /** In the order of the tensors that a run gets. */
  readonly inputs: readonly BackendNode[];
  /** The inputs, and then every other node after its own inputs. */
  readonly nodes: readonly BackendNode[];
  readonly outputs: readonly BackendNode[];
}

function frozenList<From, To>(items: readonly From[], convert: (item: From) => To): readonly To[] {
  return Object.freeze(items.map((item) => convert(item)));
}

/** Adds each expression that it shows to `expressions`. */
export function exposeNodes(graph: Graph, expressions: Map<string, Size>): BackendNodes {
  const show = (size: Size): BackendNumber => {
    if (typeof size === 'number') return size;
    expressions.set(size.key, size);
    return size.key;
  };
  const attrsOf = (node: Node): Record<string, unknown> => {
    if (node.kind === 'input') return { constant: node.attrs.constant === true };
    if (node.kind === 'scalar') {
      const { value } = node.attrs;
      return { value: show(typeof value === 'number' ? value : fromAtom(new SlotAtom(value.slot))) };
    }
    return structuredClone(Object.fromEntries(Object.entries(node.attrs ?? {}).filter(([name]) => name !== 'regions')));
  };
  const exposed = new Map<Node, BackendNode>();
  const exposedOf = (node: Node): BackendNode => getKnown(exposed, node);
  for (const node of new Set([...graph.inputs, ...graph.nodes])) {
    const fields: BackendNode = {
      op: node.op.name,
      inputs: frozenList(node.inputs, exposedOf),
      dtype: node.dtype,
      shape: frozenList(node.shape, show),
      attrs: Object.freeze(attrsOf(node)),
      sizes: frozenList(node.sizes, show),
      bodies: frozenList(regionsOf(node), (region) => exposeNodes(region.graph, expressions)),
    };
    exposed.set(node, Object.freeze(fields));
  }
  return Object.freeze({
    inputs: frozenList(graph.inputs, exposedOf),
    nodes: Object.freeze([...exposed.values()]),
    outputs: frozenList(graph.outputs, exposedOf),
  });
}
