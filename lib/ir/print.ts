import type { Graph } from './graph.js';
import type { Node, Scalar } from './node.js';
import { regionsOf } from './region.js';
import { formatShape, formatType } from './shape.js';

export function formatScalar(value: Scalar): string {
  if (typeof value !== 'number') return `s${value.slot}`;
  return Object.is(value, -0) ? '-0' : String(value);
}

/** A node's attributes and sizes. Two nodes with the same op, inputs and text here compute the same. */
export function formatArguments(node: Node): string[] {
  if (node.kind === 'scalar') return [formatScalar(node.attrs.value), node.dtype];
  if (node.kind === 'input') {
    const { strides, constant } = node.attrs;
    return [...(strides ? [`strides=${formatShape(strides)}`] : []), ...(constant ? ['constant'] : [])];
  }
  const attrs = Object.entries(node.attrs ?? {}).flatMap(([name, value]) =>
    name === 'regions'
      ? regionsOf(node).map(({ graph }) => `{\n${printGraph(graph).replaceAll(/^/gm, '  ')}\n}`)
      : `${name}=${JSON.stringify(value)}`,
  );
  return node.sizes.length > 0 ? [...attrs, formatShape(node.sizes)] : attrs;
}

/** Two graphs with the same text compute the same. */
export function printGraph(graph: Graph): string {
  const names = new Map<Node, string>();
  const outputs = new Set(graph.outputs);
  const lines: string[] = [];
  for (const node of new Set([...graph.inputs, ...graph.nodes])) {
    if (node.kind === 'scalar' && !outputs.has(node)) continue;
    const nameOf = (input: Node): string | undefined => {
      if (input.kind !== 'scalar') return names.get(input);
      return formatScalar(input.attrs.value) + (input.dtype === node.dtype ? '' : `:${input.dtype}`);
    };
    const name = `%${lines.length}`;
    const operands = [...node.inputs.map(nameOf), ...formatArguments(node)];
    names.set(node, name);
    lines.push(`${name}: ${formatType(node)} = ${node.op.name}(${operands.join(', ')})`);
  }
  return [...lines, `return ${graph.outputs.map((output) => names.get(output)).join(', ')}`].join('\n');
}
