import { sameItems } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import type { IndexingOp } from '../support/fault.js';
import type { Shape, TensorType } from './shape.js';
import type { Size } from './size.js';

/** A scalar that changes between calls, by its slot among the trace's numbers. */
export interface ScalarSlot {
  readonly slot: number;
}

export type Scalar = number | ScalarSlot;

export interface InputAttrs extends TensorType {
  /** None for a contiguous input. */
  readonly strides?: Shape;
  /** The same tensor is expected in later calls, so work that depends only on such inputs is done once. */
  readonly constant?: boolean;
}

export interface ReduceAttrs {
  /** Sorted. */
  readonly dims: readonly number[];
  readonly keepdim: boolean;
}

/** The kinds of op, each with the attributes that are part of a graph's structure. */
export interface AttrsByKind {
  input: InputAttrs;
  scalar: { readonly value: Scalar; readonly dtype: DType };
  iota: undefined;
  random: { readonly normal: boolean };
  pointwise: undefined;
  cast: { readonly dtype: DType };
  reduce: ReduceAttrs;
  reshape: undefined;
  permute: { readonly dims: readonly number[] };
  expand: undefined;
  slice: { readonly dim: number };
  unfold: { readonly dim: number };
  cat: { readonly dim: number };
  gather: { readonly dim: number; readonly origin: IndexingOp };
  /**
   * Only a target's late pass makes one. Its operands are the input, an index that is the same along the dimensions
   * after `dim`, and values of its shape. `combiner` names the pointwise op that takes them in, unless they replace.
   */
  scatter: { readonly dim: number; readonly combiner: string | undefined; readonly origin: IndexingOp };
  matmul: undefined;
  composite: unknown;
}

export type Kind = keyof AttrsByKind;

export interface Op<Attrs = unknown> {
  /** Its own alone. Ops that serve one function differ after a dot, as `pad.constant` and `pad.edge` do. */
  readonly name: string;
  /** The name before any dot, which is what users are shown. */
  readonly label: string;
  readonly kind: Kind;
  /** The result shares its input's storage, so the limit on a buffer's size does not apply. */
  readonly isView: boolean;
  /** Its kernel writes into its first operand, which is an input or a view of one, and the result is that memory. */
  readonly overwrites?: boolean;
  /** The result's type, or the error that a user should see. `sizes` are the arguments that may become symbols. */
  infer(inputs: readonly TensorType[], attrs: Attrs, sizes: Shape): TensorType;
  /** A composite's definition. A backend may have a tuned kernel instead. */
  decompose?(node: NodeWith<Attrs>): Node;
  /** Only a trace has such an op, whose operands reach into regions. This gives the node that a graph has instead. */
  outline?(node: NodeWith<Attrs>): Node;
  /** It stands for several results, which other nodes pick out. */
  readonly isTuple?: boolean | undefined;
}

/** One op of the user's, which the passes may turn into many nodes. */
export interface Origin {
  readonly label: string;
  /** Its node has the operands the other way round, as `gt` is recorded as `lt`. */
  readonly isSwapped?: boolean;
}

export interface NodeWith<Attrs, K extends Kind = Kind> extends TensorType {
  readonly serial: number;
  readonly kind: K;
  readonly op: Op;
  readonly inputs: readonly Node[];
  readonly attrs: Attrs;
  readonly sizes: readonly Size[];
  /** The latest walks to come by. A set of all nodes would grow slower to use as graphs grow. */
  listedIn: number;
  rewrittenIn: number;
  /** Its position among that rewrite's replacements, or -1. A reference would keep every later graph alive. */
  replacement: number;
  origin: Origin | undefined;
}

export type NodeOf<K extends Kind> = NodeWith<AttrsByKind[K], K>;

export type Node = { [K in Kind]: NodeOf<K> }[Kind];

const noSizes: Shape = [];

let nodesMade = 0;

function newNode(
  op: Op,
  inputs: readonly Node[],
  attrs: unknown,
  sizes: Shape,
  { shape, dtype }: TensorType,
  origin?: Origin,
): Node {
  const { kind } = op;
  const serial = nodesMade++;
  // What every walk reads comes first, in one cache line.
  return {
    kind,
    inputs,
    listedIn: 0,
    rewrittenIn: 0,
    replacement: -1,
    op,
    shape,
    dtype,
    attrs,
    sizes,
    serial,
    origin,
  } as Node;
}

export function nextNodeSerial(): number {
  return nodesMade;
}

/** A node that was made for no other stands for itself. */
export function originOf(node: Node): Origin {
  return (node.origin ??= { label: node.op.label });
}

/** Infers the type, so that no node can exist without its shape and dtype. */
export function makeNode<Attrs>(op: Op<Attrs>, inputs: readonly Node[], attrs: Attrs, sizes: Shape = noSizes): Node {
  return newNode(op, inputs, attrs, sizes, op.infer(inputs, attrs, sizes));
}

/** The same op on other operands. Where they have the types of the old ones, it shares the old node's shape. */
export function withInputs(node: Node, inputs: readonly Node[]): Node {
  const { op, attrs, sizes } = node;
  for (let at = 0; at < inputs.length; at++) {
    const [now, before] = [inputs[at], node.inputs[at]];
    if (now.dtype !== before.dtype || !sameItems(now.shape, before.shape))
      return newNode(op, inputs, attrs, sizes, op.infer(inputs, attrs, sizes), originOf(node));
  }
  return newNode(op, inputs, attrs, sizes, node, originOf(node));
}

export function isOp<Attrs>(node: NodeWith<unknown>, op: Op<Attrs>): node is NodeWith<Attrs> {
  return node.op === op;
}

export type ViewNode = NodeOf<'reshape'> | NodeOf<'permute'> | NodeOf<'expand'> | NodeOf<'slice'> | NodeOf<'unfold'>;

export function isViewNode(node: Node): node is ViewNode {
  return node.kind !== 'composite' && node.op.isView;
}

/** The node under a chain of views. */
export function baseOf(node: Node): Node {
  let base = node;
  while (isViewNode(base)) [base] = base.inputs;
  return base;
}
