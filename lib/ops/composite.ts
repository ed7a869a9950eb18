// An op that is not a primitive is a shape rule and a definition in terms of other ops. It stays one node until a
// backend asks for the definition. A number among its operands arrives as a float64 scalar.
import * as build from '../ir/build.js';
import type { Node, NodeWith, Op } from '../ir/node.js';
import { broadcastType } from '../ir/pointwise.js';
import { defineOp, labelOf } from '../ir/registry.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { isFloat, widened } from '../support/dtype.js';

export type Infer<Attrs> = (inputs: readonly TensorType[], attrs: Attrs, sizes: Shape, op: string) => TensorType;
export type Definition<Attrs> = (inputs: readonly Node[], node: NodeWith<Attrs>) => Node;

export function composite<Attrs = undefined>(
  name: string,
  infer: Infer<Attrs>,
  definition: Definition<Attrs>,
  isView = false,
): Op<Attrs> {
  const label = labelOf(name);
  return defineOp<Attrs>({
    name,
    kind: 'composite',
    isView,
    infer: (inputs, attrs, sizes) => infer(inputs, attrs, sizes, label),
    decompose: (node) => definition(node.inputs, node),
  });
}

/** A composite on floats. It computes 16-bit ones in float32, and rounds once at the end. */
export function floatComposite<Attrs = undefined>(
  name: string,
  infer: Infer<Attrs>,
  definition: Definition<Attrs>,
): Op<Attrs> {
  return composite<Attrs>(
    name,
    (inputs, attrs, sizes, op) => {
      checkFloat(op, inputs[0]);
      return infer(inputs, attrs, sizes, op);
    },
    (inputs, node) => {
      const wide = inputs.map((input) => (isFloat(input.dtype) ? build.cast(input, widened(inputs[0].dtype)) : input));
      return build.cast(definition(wide, node), node.dtype);
    },
  );
}

export function checkFloat(op: string, { dtype }: TensorType): void {
  if (!isFloat(dtype)) throw new TypeError(`${op}: takes floating-point tensors, not ${dtype}`);
}

export function checkSameDType(op: string, a: TensorType, b: TensorType): void {
  if (a.dtype !== b.dtype) throw new TypeError(`${op}: operands are ${a.dtype} and ${b.dtype}`);
}

export function sameAsInput(inputs: readonly TensorType[]): TensorType {
  return inputs[0];
}

export function broadcastBool(inputs: readonly TensorType[], _: undefined, __: Shape, op: string): TensorType {
  return broadcastType(op, inputs, 'bool');
}

/** An op with no definition in terms of others. Every backend has a kernel for it. */
export function opaque<Attrs = undefined>(name: string, infer: Infer<Attrs>): Op<Attrs> {
  const label = labelOf(name);
  return defineOp<Attrs>({
    name,
    kind: 'composite',
    isView: false,
    infer: (inputs, attrs, sizes) => infer(inputs, attrs, sizes, label),
  });
}
