// An exported function as JSON. Decoding trusts nothing: here the form is checked, and each op then by its signature.
import { isJsonObject } from '../io/json.js';
import type { JsonObject } from '../io/json.js';
import { storableNamed } from '../ir/signature.js';
import { encodeNumber } from '../program/codec.js';
import { describeValue } from '../support/describe.js';
import { isDType } from '../support/dtype.js';
import { maxRank } from '../support/limits.js';
import type { Tensor } from '../tensor/tensor.js';
import { arithmetic, isSizeName, limits } from './graph.js';
import type {
  ExportedFunction,
  Expression,
  Parameter,
  StoredGraph,
  StoredNode,
  StoredOperand,
  SymbolicSize,
} from './graph.js';
import { leavesOf, maxTreeDepth, maxTreeItems } from './tree.js';
import type { Plain, Tree } from './tree.js';
import type { WeightLayout } from './weights.js';

const specialNumbers: readonly unknown[] = ['NaN', 'Infinity', '-Infinity', '-0'];

function encodeExpression(expression: Expression): unknown {
  return typeof expression === 'number' ? encodeNumber(expression) : expression;
}

function encodePlain(value: Plain): JsonObject {
  if (typeof value === 'number') return { number: encodeNumber(value) };
  return typeof value === 'bigint' ? { bigint: String(value) } : { value };
}

function encodeTree<Leaf>(tree: Tree<Leaf>): JsonObject {
  if ('list' in tree) return { list: tree.list.map(encodeTree) };
  if ('object' in tree) return { object: tree.object.map(([key, item]) => [key, encodeTree(item)]) };
  return 'value' in tree ? encodePlain(tree.value) : tree;
}

export function encodeFunction(
  { sizes, parameters, graphs }: ExportedFunction,
  layoutOf: (weight: Tensor) => WeightLayout,
): JsonObject {
  const encodeNode = (node: StoredNode): JsonObject => {
    if (node.kind !== 'op') return node.kind === 'key' ? { key: true } : { ...layoutOf(node.tensor) };
    return {
      op: node.op.name,
      operands: node.operands.map((each) =>
        typeof each === 'number' ? each : { scalar: encodeExpression(each.scalar) },
      ),
      attrs: node.attrs,
      sizes: node.sizes.length > 0 ? node.sizes.map(encodeExpression) : undefined,
    };
  };
  return {
    sizes: sizes.map(({ name, min, max }) => ({ name, min, max: max === Infinity ? undefined : max })),
    parameters: encodeTree(parameters),
    graphs: graphs.map(({ ones, examples, nodes, result }) => ({
      ones,
      examples,
      nodes: nodes.map(encodeNode),
      result: encodeTree(result),
    })),
  };
}

function wrong(what: string, value: unknown): Error {
  return new Error(`${describeValue(value)} is no ${what}`);
}

/** A field that this release does not know may change the meaning, so it is refused. */
function fieldsOf(what: string, value: unknown, names: readonly string[]): JsonObject {
  if (!isJsonObject(value)) throw wrong(what, value);
  const stray = Object.keys(value).find((name) => !names.includes(name));
  if (stray !== undefined) throw new Error(`a ${what} has no field ${describeValue(stray)}`);
  return value;
}

function listOf(what: string, value: unknown, limit: number): readonly unknown[] {
  if (!Array.isArray(value)) throw wrong(`list of ${what}`, value);
  if (value.length > limit) throw new Error(`${value.length} ${what} are over the limit of ${limit}`);
  return value;
}

function below(what: string, value: unknown, end = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && (value as number) >= 0 && (value as number) < end) return (value as number) + 0;
  throw wrong(what, value);
}

function decodeNumber(value: unknown): number {
  if (typeof value === 'number' || specialNumbers.includes(value)) return Number(value);
  throw wrong('number', value);
}

function decodeTree<Leaf>(whole: unknown, decodeLeaf: (leaf: unknown) => Leaf): Tree<Leaf> {
  let items = 0;
  const visit = (data: unknown, depth: number): Tree<Leaf> => {
    if (depth > maxTreeDepth) throw new Error(`a tree is nested past the limit of ${maxTreeDepth}`);
    if (++items > maxTreeItems) throw new Error(`a tree has more items than the limit of ${maxTreeItems}`);
    const fields = fieldsOf('tree', data, ['tensor', 'list', 'object', 'number', 'bigint', 'value']);
    const { tensor, list, object, number, bigint, value } = fields;
    if (Object.keys(fields).length > 1) throw wrong('tree', data);
    if (tensor !== undefined) return { tensor: decodeLeaf(tensor) };
    if (list !== undefined) return { list: listOf('items', list, maxTreeItems).map((item) => visit(item, depth + 1)) };
    if (number !== undefined) return { value: decodeNumber(number) };
    if (bigint !== undefined) {
      if (typeof bigint !== 'string' || !/^-?\d{1,4096}$/.test(bigint)) throw wrong('bigint', bigint);
      return { value: BigInt(bigint) };
    }
    if (object === undefined) {
      if (typeof value === 'object' && value !== null) throw wrong('plain value', value);
      return { value: value as Plain };
    }
    const entries = listOf('entries', object, maxTreeItems).map((entry) => {
      const [key, item] = listOf('parts of an entry', entry, 2);
      if (typeof key !== 'string') throw wrong('key', key);
      return [key, visit(item, depth + 1)] as const;
    });
    if (new Map(entries).size < entries.length) throw new Error('an object has a key twice');
    return { object: entries };
  };
  return visit(whole, 0);
}

function decodeSize(data: unknown): SymbolicSize {
  const { name, min, max } = fieldsOf('symbolic size', data, ['name', 'min', 'max']);
  if (typeof name !== 'string' || !isSizeName(name)) throw wrong("size's name", name);
  return { name, min: below('size', min), max: max === undefined ? Infinity : below('size', max) };
}

class Decoder {
  private nodeCount = 0;

  constructor(
    private readonly symbolCount: number,
    private readonly weightFor: (layout: WeightLayout) => Tensor,
  ) {}

  parameter(data: unknown): Parameter {
    const { dtype, shape } = fieldsOf('parameter', data, ['dtype', 'shape']);
    if (!isDType(dtype)) throw wrong('dtype', dtype);
    const sizes = listOf('dimensions', shape, maxRank).map((size) => {
      const expression = this.expression(size, 0);
      if (typeof expression === 'number') return below('size', expression);
      if (expression[0] !== 'size') throw wrong('size', size);
      return expression;
    });
    return { dtype, shape: sizes };
  }

  graph(data: unknown, parameterCount: number): StoredGraph {
    const fields = fieldsOf('graph', data, ['ones', 'examples', 'nodes', 'result']);
    const { symbolCount } = this;
    const examples = listOf('examples', fields.examples, limits.examples).map((example) => {
      const sizes = listOf('sizes', example, symbolCount).map((size) => below('size', size));
      if (sizes.length < symbolCount) throw wrong('example', example);
      return sizes;
    });
    if (examples.length === 0) throw new Error('a graph has no example');
    const listed = listOf('nodes', fields.nodes, limits.nodes);
    if ((this.nodeCount += listed.length) > limits.nodes)
      throw new Error(`it has more nodes than the limit of ${limits.nodes}`);
    const nodes = listed.map((node, at) => this.node(node, parameterCount + at));
    return {
      ones: listOf('symbols', fields.ones, symbolCount).map((symbol) => below('symbolic size', symbol, symbolCount)),
      examples,
      nodes,
      result: decodeTree(fields.result, (value) => below('value', value, parameterCount + nodes.length)),
    };
  }

  private node(data: unknown, valueCount: number): StoredNode {
    if (isJsonObject(data) && data.key !== undefined) {
      if (fieldsOf('node', data, ['key']).key !== true) throw wrong('node', data);
      return { kind: 'key' };
    }
    if (isJsonObject(data) && data.weight !== undefined) {
      const { weight, shape, order } = fieldsOf('node', data, ['weight', 'shape', 'order']);
      const sizesOf = (list: unknown): number[] =>
        listOf('dimensions', list, maxRank).map((size) => below('size', size));
      const layout = {
        weight: below('weight', weight),
        shape: sizesOf(shape),
        order: order === undefined ? undefined : sizesOf(order),
      };
      return { kind: 'weight', tensor: this.weightFor(layout) };
    }
    const { op: name, operands, attrs, sizes = [] } = fieldsOf('node', data, ['op', 'operands', 'attrs', 'sizes']);
    const op = typeof name === 'string' ? storableNamed(name) : undefined;
    if (op === undefined) throw new Error(`${describeValue(name)} is no op that this release of tracefuse knows`);
    if (attrs !== undefined && !isJsonObject(attrs)) throw wrong('set of attributes', attrs);
    const operandOf = (operand: unknown): StoredOperand =>
      isJsonObject(operand)
        ? { scalar: this.expression(fieldsOf('scalar', operand, ['scalar']).scalar, 0) }
        : below('earlier value', operand, valueCount);
    return {
      kind: 'op',
      op,
      operands: listOf('operands', operands, limits.operands).map(operandOf),
      attrs,
      sizes: listOf('sizes', sizes, 2 * maxRank).map((size) => this.expression(size, 0)),
    };
  }

  private expression(data: unknown, depth: number): Expression {
    if (!Array.isArray(data)) return decodeNumber(data);
    if (depth > limits.expressionDepth)
      throw new Error(`an expression is nested past the limit of ${limits.expressionDepth}`);
    const [operator, left, right] = data as unknown[];
    if (operator === 'size' && data.length === 2) return ['size', below('symbolic size', left, this.symbolCount)];
    if (typeof operator !== 'string' || !Object.hasOwn(arithmetic, operator) || data.length !== 3)
      throw wrong('operator', operator);
    return [operator as keyof typeof arithmetic, this.expression(left, depth + 1), this.expression(right, depth + 1)];
  }
}

export function decodeFunction(data: unknown, weightFor: (layout: WeightLayout) => Tensor): ExportedFunction {
  const fields = fieldsOf('function', data, ['version', 'sizes', 'parameters', 'graphs']);
  const sizes = listOf('symbolic sizes', fields.sizes, limits.symbols).map(decodeSize);
  const decoder = new Decoder(sizes.length, weightFor);
  const parameters = decodeTree(fields.parameters, (leaf) => decoder.parameter(leaf));
  if (!('list' in parameters)) throw new Error('its parameters are no list');
  const leaves = leavesOf(parameters);
  const used = new Set(
    leaves.flatMap(({ leaf }) => leaf.shape.flatMap((size) => (typeof size === 'number' ? [] : size[1]))),
  );
  if (used.size < sizes.length) throw new Error('a symbolic size is in no parameter');
  const graphs = listOf('graphs', fields.graphs, limits.graphs).map((graph) => decoder.graph(graph, leaves.length));
  if (graphs.length === 0) throw new Error('it has no graph');
  return { sizes, parameters, graphs };
}
