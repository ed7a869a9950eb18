// What an exported function takes: from the examples, and then as a check of each call.
import type { Device } from '../backend/devices.js';
import { formatShape, formatType } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { getOrAdd } from '../support/collections.js';
import { messageOf } from '../support/describe.js';
import type { Tensor } from '../tensor/tensor.js';
import { valueOf } from './graph.js';
import type { ExportedFunction, Parameter, SymbolicSize } from './graph.js';
import { leavesOf, mapTree, matchArguments, Mismatch, treeOf } from './tree.js';
import type { Tree } from './tree.js';

const root = 'arguments';

export interface Examples {
  readonly tree: Tree<Tensor>;
  /** Each example's tensors, in the order of the tree's leaves. */
  readonly tensors: readonly (readonly Tensor[])[];
  readonly device: Device;
}

export function checkExamples(examples: readonly (readonly unknown[])[]): Examples {
  const op = 'exportCompiled';
  if (!Array.isArray(examples) || !Array.from(examples).every((example) => Array.isArray(example)))
    throw new TypeError(`${op}: the examples must be an array of argument lists, such as [[x], [y]]`);
  if (examples.length === 0) throw new RangeError(`${op}: needs at least one example`);
  let tree: Tree<Tensor>;
  try {
    tree = treeOf(examples[0], 'examples[0]');
  } catch (error) {
    throw new (error instanceof RangeError ? RangeError : TypeError)(`${op}: ${messageOf(error)}`, { cause: error });
  }
  const leaves = leavesOf(tree);
  const device = leaves.at(0)?.leaf.device ?? 'cpu';
  const tensors = examples.map((example: readonly unknown[], at) => {
    const name = `${op}: examples[${at}]`;
    const rule =
      'as in the first example. Only the sizes of tensors may differ: pass a number that changes as a tensor';
    const found = tensorsIn(tree, example, name, `, ${rule}`);
    found.forEach((tensor, position) => {
      const { leaf, path } = leaves[position];
      if (tensor.device !== device)
        throw new TypeError(`${name}${path} is on "${tensor.device}", and not on "${device}"`);
      if (tensor.dtype !== leaf.dtype || tensor.type.shape.length !== leaf.type.shape.length) {
        throw new TypeError(
          `${name}${path} is ${formatType(tensor.type)}, but ${formatType(leaf.type)} in the first example. Only sizes may differ`,
        );
      }
    });
    return found;
  });
  return { tree, tensors, device };
}

function tensorsIn<Leaf>(tree: Tree<Leaf>, args: readonly unknown[], name: string, ending: string): Tensor[] {
  try {
    return matchArguments(tree, args);
  } catch (error) {
    throw error instanceof Mismatch ? new TypeError(`${error.pathFrom(name)} ${error.message}${ending}`) : error;
  }
}

export interface Dimension {
  /** Among the leaves. */
  readonly tensor: number;
  readonly dim: number;
}

/** The dimensions that differ between the examples, with those together that are equal in each. */
export function varyingDimensions({ tensors }: Examples): Dimension[][] {
  const groups = new Map<string, Dimension[]>();
  tensors[0].forEach(({ type }, tensor) =>
    type.shape.forEach((first, dim) => {
      const sizes = tensors.map((example) => example[tensor].type.shape[dim]);
      if (sizes.some((size) => size !== first))
        getOrAdd(groups, sizes.join(), (): Dimension[] => []).push({ tensor, dim });
    }),
  );
  return [...groups.values()];
}

/** With a symbolic size for each group. */
export function parametersFor({ tree }: Examples, groups: readonly (readonly Dimension[])[]): Tree<Parameter> {
  const symbols = new Map(
    groups.flatMap((group, symbol) => group.map(({ tensor, dim }) => [`${tensor} ${dim}`, symbol])),
  );
  let tensor = -1;
  return mapTree(tree, ({ type: { dtype, shape } }): Parameter => {
    tensor++;
    const sizeAt = (size: number, dim: number): Parameter['shape'][number] => {
      const symbol = symbols.get(`${tensor} ${dim}`);
      return symbol === undefined ? size : ['size', symbol];
    };
    return { dtype, shape: shape.map(sizeAt) };
  });
}

export function typeAt({ dtype, shape }: Parameter, sizes: readonly number[]): TensorType<number> {
  return { dtype, shape: shape.map((size) => valueOf(size, sizes)) };
}

/** Names the first tensor with each symbolic size. */
export function describeArguments(parameters: Tree<Parameter>, sizes: readonly number[]): string {
  const named = new Set<number>();
  const isFirstWith = (symbol: number): boolean => named.size < named.add(symbol).size;
  const described = leavesOf(parameters, root)
    .filter(({ leaf }) => leaf.shape.filter((size) => typeof size !== 'number' && isFirstWith(size[1])).length > 0)
    .map(({ leaf, path }) => `${path} of ${formatShape(typeAt(leaf, sizes).shape)}`);
  if (described.length === 0) return 'these arguments';
  return described.slice(0, 4).join(' and ') + (described.length > 4 ? ' and others' : '');
}

function describeRange({ min, max }: SymbolicSize): string {
  return max === Infinity ? `at least ${min}` : `from ${min} to ${max}`;
}

/** Checks the arguments of calls. `name` starts each error. */
export class ArgumentCheck {
  readonly leaves: readonly { readonly leaf: Parameter; readonly path: string }[];

  constructor(
    private readonly exported: ExportedFunction,
    private readonly name: string,
    private readonly device: Device,
  ) {
    this.leaves = leavesOf(exported.parameters, root);
  }

  tensorsIn(args: readonly unknown[]): Tensor[] {
    return tensorsIn(this.exported.parameters, args, `${this.name}: ${root}`, ', as when it was exported');
  }

  /** The symbolic sizes. */
  sizesOf(tensors: readonly Tensor[]): number[] {
    const sizes: number[] = [];
    for (const [at, { type, device }] of tensors.entries()) {
      const { dtype, shape } = this.leaves[at].leaf;
      if (device !== this.device)
        throw new TypeError(
          `${this.name}: ${this.leaves[at].path} is on "${device}", and the function on "${this.device}". Move it with to()`,
        );
      if (type.dtype !== dtype) throw new TypeError(this.misfit(at, type));
      if (type.shape.length !== shape.length) throw new RangeError(this.misfit(at, type));
      for (const [dim, size] of shape.entries()) {
        const given = type.shape[dim];
        if (typeof size === 'number') {
          if (given !== size) throw new RangeError(this.misfit(at, type));
          continue;
        }
        const symbol = this.exported.sizes[size[1]];
        if ((sizes[size[1]] ??= given) !== given)
          throw new RangeError(
            `${this.misfit(at, type)}, since ${symbol.name} is ${sizes[size[1]]} in ${this.firstWith(size[1])}`,
          );
        if (given < symbol.min || given > symbol.max)
          throw new RangeError(`${this.misfit(at, type)}, since ${symbol.name} must be ${describeRange(symbol)}`);
      }
    }
    return sizes;
  }

  private firstWith(symbol: number): string | undefined {
    return this.leaves.find(({ leaf }) => leaf.shape.some((size) => typeof size !== 'number' && size[1] === symbol))
      ?.path;
  }

  private misfit(at: number, given: TensorType): string {
    const { leaf, path } = this.leaves[at];
    const shape = leaf.shape.map((size) => (typeof size === 'number' ? size : this.exported.sizes[size[1]].name));
    return `${this.name}: ${path} must be ${leaf.dtype}[${shape.join(', ')}], not ${formatType(given)}`;
  }
}
