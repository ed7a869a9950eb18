// A quantiser spells one layer out in several nodes. This makes each such layer one node, so that it multiplies the
// bytes themselves. The nodes that nothing needs afterwards are pruned.
import { dependenciesOf } from './graph.js';
import type { Graph, GraphNode, Variable } from './graph.js';
import {
  dequantizingGather,
  dequantizingProduct,
  hasDequantizingForm,
  scaledMatMulInteger,
} from './operators/dequantizing.js';
import type { Granularity } from './quantization.js';

type Inputs = GraphNode['inputs'];

interface Dequantized {
  /** The levels, the scale and the zero point. */
  readonly inputs: Inputs;
  readonly granularity: Granularity;
}

/** Where the operators that take a bias have it. */
const biasInputs = new Map([
  ['com.microsoft.DynamicQuantizeMatMul', 4],
  ['com.microsoft.MatMulIntegerToFloat', 6],
  ['com.microsoft.MatMulNBits', 5],
]);
const biasOfJoined = 6;

const float32 = 1;

const padded = (inputs: Inputs, length: number): Inputs => Array.from({ length }, (_, at) => inputs[at]);

/** With one output, and from `least` inputs, which are all there, to `most`. Any other node is left to its own checks. */
function isWellFormed({ inputs, outputs }: GraphNode, least: number, most = least): boolean {
  return outputs.length === 1 && inputs.length <= most && !padded(inputs, least).includes(undefined);
}

class Joiner {
  /** The nodes of this graph so far. One that is outside has inputs which the graph does not capture. */
  private readonly producers = new Map<Variable | undefined, GraphNode>();
  private readonly uses = new Map<Variable | undefined, number>();

  constructor({ nodes, outputs }: Graph) {
    for (const variable of [...nodes.flatMap(dependenciesOf), ...outputs])
      this.uses.set(variable, (this.uses.get(variable) ?? 0) + 1);
  }

  rewrite(node: GraphNode): GraphNode {
    const joined = this.product(node) ?? this.gather(node) ?? this.scaledSums(node) ?? this.biased(node) ?? node;
    for (const output of joined.outputs) this.producers.set(output, joined);
    return joined;
  }

  private producerOf(variable: Variable | undefined, op: string): GraphNode | undefined {
    const node = this.producers.get(variable);
    return node?.op === op && node.operator === undefined && this.uses.get(variable) === 1 ? node : undefined;
  }

  private dequantized(variable: Variable | undefined): Dequantized | undefined {
    const node = this.producers.get(variable);
    if (node?.op !== 'DequantizeLinear' && node?.op !== 'com.microsoft.DequantizeLinear') return undefined;
    const numbers = new Map([
      ['axis', 1],
      ['block_size', 0],
    ]);
    for (const [name, { kind, value }] of node.attributes) {
      if (kind !== 'int' || !(numbers.has(name) || (name === 'output_dtype' && value === 0))) return undefined;
      numbers.set(name, Number(value));
    }
    const [axis, blockSize] = numbers.values();
    if (!isWellFormed(node, 2, 3) || blockSize < 0) return undefined;
    return { inputs: padded(node.inputs, 3), granularity: { axis, blockSize } };
  }

  private product(node: GraphNode): GraphNode | undefined {
    if (!hasDequantizingForm(node.op) || !isWellFormed(node, 2, node.op === 'MatMul' ? 2 : 3)) return undefined;
    const [input, weight] = node.inputs.map((each) => this.dequantized(each));
    // Floats cannot be convolved with bytes, and a computed operand is no weight.
    if (weight === undefined || (input === undefined && (node.op === 'Conv' || !weight.inputs[0]?.constant)))
      return undefined;
    return {
      ...node,
      operator: dequantizingProduct(node.op, input?.granularity, weight.granularity),
      inputs: [...(input?.inputs ?? padded([node.inputs[0]], 3)), ...weight.inputs, node.inputs[2]],
    };
  }

  private gather(node: GraphNode): GraphNode | undefined {
    const table = node.op === 'Gather' && isWellFormed(node, 2) ? this.dequantized(node.inputs[0]) : undefined;
    if (table?.inputs[0]?.constant === undefined) return undefined;
    const inputs = [...table.inputs, node.inputs[1]];
    return { ...node, op: 'QuantizedGather', operator: dequantizingGather(table.granularity), inputs };
  }

  private scaledSums(node: GraphNode): GraphNode | undefined {
    if (node.op !== 'Mul' || !isWellFormed(node, 2)) return undefined;
    const at = node.inputs.findIndex((input) => this.producerOf(input, 'Cast'));
    const [cast, scales] = [this.producerOf(node.inputs[at], 'Cast'), this.producerOf(node.inputs[1 - at], 'Mul')];
    const sums = this.producerOf(cast?.inputs[0], 'MatMulInteger');
    if (!cast || !scales || !sums || cast.attributes.get('to')?.value !== float32) return undefined;
    const isPlain = node.attributes.size + scales.attributes.size === 0;
    if (!isPlain || !isWellFormed(cast, 1) || !isWellFormed(scales, 2) || !isWellFormed(sums, 2, 4)) return undefined;
    const inputs = [...padded(sums.inputs, 4), ...scales.inputs];
    return { ...sums, operator: scaledMatMulInteger, inputs, outputs: node.outputs };
  }

  /** With their biases inside, products of one input are joined whole. */
  private biased(node: GraphNode): GraphNode | undefined {
    if (node.op !== 'Add' || !isWellFormed(node, 2) || node.attributes.size > 0) return undefined;
    const at = node.inputs.findIndex((input) => input?.constant !== undefined);
    const layer = at >= 0 && this.uses.get(node.inputs[1 - at]) === 1 && this.producers.get(node.inputs[1 - at]);
    if (!layer) return undefined;
    const isJoined = layer.operator !== undefined && layer.op.startsWith('MatMul');
    const position = isJoined ? biasOfJoined : biasInputs.get(layer.op);
    if (position === undefined || layer.outputs.length !== 1 || layer.inputs.slice(position).some(Boolean))
      return undefined;
    return { ...layer, inputs: [...padded(layer.inputs, position), node.inputs[at]], outputs: node.outputs };
  }
}

export function joinQuantized(graph: Graph): void {
  const joiner = new Joiner(graph);
  graph.nodes = graph.nodes.map((node) => joiner.rewrite(node));
  for (const { subgraphs } of graph.nodes) for (const subgraph of subgraphs.values()) joinQuantized(subgraph);
}
