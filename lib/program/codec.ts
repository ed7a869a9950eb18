// A program as JSON. Sizes, buffers and preparations are shared a great deal, so each is written once and then named by
// its position. The form belongs to one build of tracefuse, and decoding trusts it as it trusts that build's kernels.
import { Derived } from '../ir/derived.js';
import type { Operator } from '../ir/derived.js';
import type { Layout } from '../ir/layout.js';
import type { Scalar } from '../ir/node.js';
import { Polynomial } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import { SlotAtom } from '../ir/symbols.js';
import type { Guard } from '../ir/symbols.js';
import { getOrAdd } from '../support/collections.js';
import { isPause, runToEnd } from '../support/steps.js';
import type { Steps } from '../support/steps.js';
import type { Allocation, Place } from './place.js';
import type { Launch, Preparation, Program } from './program.js';

/** A string is a position among the polynomials. */
type SizeData = number | string;
type AtomData = number | readonly [Operator, SizeData, SizeData];
type TermData = readonly [coefficient: number, ...factors: AtomData[]];
type PlaceData = readonly [buffer: number, offset: SizeData, shape: SizeData[], strides: SizeData[]];
type BufferData = Omit<Allocation, 'length'> & { readonly length: SizeData };

interface LaunchData extends Pick<Launch, 'kernel' | 'core' | 'control' | 'ops' | 'updates'> {
  readonly operands: readonly PlaceData[];
  readonly sizes: readonly SizeData[];
  readonly scalars: readonly (Scalar | string)[];
  readonly grid?: readonly [threads: number, blocks: SizeData];
  readonly work: SizeData;
  readonly multiplyAdds?: SizeData;
  readonly points?: SizeData;
  readonly onlyIf?: SizeData;
}

export interface ProgramData extends Pick<Program, 'target' | 'modules'> {
  /** Each comes after those that it is derived from. */
  readonly polynomials: readonly (readonly TermData[])[];
  readonly guards: readonly (readonly [Guard['test'], SizeData])[];
  readonly buffers: readonly BufferData[];
  readonly launches: readonly LaunchData[];
  readonly outputs: readonly PlaceData[];
  readonly updates?: readonly { readonly copy: number; readonly slices: readonly PlaceData[] }[];
  readonly preparingPrograms: readonly (readonly [key: string, program: ProgramData])[];
  readonly preparations: readonly (readonly [program: number, inputs: readonly number[]])[];
}

/** JSON has no NaN, no infinities and no negative zero. `Number` reads the result back. */
export function encodeNumber(value: number): number | string {
  if (Object.is(value, -0)) return '-0';
  return Number.isFinite(value) ? value : String(value);
}

/** Items that are written once, in the order of their first use. */
class Table<Key, Item> {
  readonly items: Item[] = [];
  private readonly positions = new Map<Key, number>();

  positionOf(key: Key, encode: () => Item): number {
    return getOrAdd(this.positions, key, () => this.items.push(encode()) - 1);
  }
}

export function encodeProgram(program: Program): ProgramData {
  return runToEnd(encodeProgramInSteps(program));
}

export function* encodeProgramInSteps(program: Program): Steps<ProgramData> {
  const polynomials = new Table<string, TermData[]>();
  const buffers = new Table<Allocation, BufferData>();
  const preparing = new Table<string, readonly [string, ProgramData]>();

  const atom = (each: Atom): AtomData =>
    each instanceof Derived ? [each.operator, size(each.left), size(each.right)] : (each as SlotAtom).slot;
  const size = (each: Size): SizeData => {
    if (typeof each === 'number') return each + 0;
    const terms = (): TermData[] => each.terms.map(({ coefficient, factors }) => [coefficient, ...factors.map(atom)]);
    return String(polynomials.positionOf(each.key, terms));
  };
  const place = ({ allocation, offset, shape, strides }: Place): PlaceData => [
    buffers.positionOf(allocation, () => ({ ...allocation, length: size(allocation.length) })),
    size(offset),
    shape.map(size),
    strides.map(size),
  ];
  const launch = ({
    operands,
    sizes,
    scalars,
    grid,
    work,
    multiplyAdds,
    points,
    onlyIf,
    ...plain
  }: Launch): LaunchData => ({
    ...plain,
    operands: operands.map(place),
    sizes: sizes.map(size),
    scalars: scalars.map((scalar) => (typeof scalar === 'number' ? encodeNumber(scalar) : scalar)),
    grid: grid && [grid.threads, size(grid.blocks)],
    work: size(work),
    multiplyAdds: multiplyAdds === undefined ? undefined : size(multiplyAdds),
    points: points === undefined ? undefined : size(points),
    onlyIf: onlyIf === undefined ? undefined : size(onlyIf),
  });

  const { target, modules, guards, launches, outputs, updates, preparations } = program;
  const encoded: LaunchData[] = [];
  for (const each of launches) if (isPause(encoded.push(launch(each)))) yield;
  return {
    target,
    modules,
    polynomials: polynomials.items,
    buffers: buffers.items,
    preparingPrograms: preparing.items,
    guards: guards.map((guard) => [guard.test, size(guard.size)]),
    launches: encoded,
    outputs: outputs.map(place),
    updates: updates?.map(({ copy, slices }) => ({ copy: launches.indexOf(copy), slices: slices.map(place) })),
    preparations: preparations.map(({ key, program: inner, inputs }) => [
      preparing.positionOf(key, () => [key, encodeProgram(inner)]),
      inputs,
    ]),
  };
}

export function decodeProgram(data: ProgramData): Program {
  const polynomials: Polynomial[] = [];
  const size = (each: SizeData): Size => (typeof each === 'number' ? each : polynomials[Number(each)]);
  const atom = (each: AtomData): Atom =>
    typeof each === 'number' ? new SlotAtom(each) : new Derived(each[0], size(each[1]), size(each[2]));
  for (const terms of data.polynomials)
    polynomials.push(
      new Polynomial(terms.map(([coefficient, ...atoms]) => ({ coefficient, factors: atoms.map(atom) }))),
    );

  const buffers = data.buffers.map((buffer): Allocation => ({ ...buffer, length: size(buffer.length) }));
  const layout = ([, offset, shape, strides]: PlaceData): Layout => ({
    shape: shape.map(size),
    strides: strides.map(size),
    offset: size(offset),
  });
  const place = (each: PlaceData): Place => ({ allocation: buffers[each[0]], ...layout(each) });
  const launches = data.launches.map(
    ({ operands, sizes, scalars, grid, work, multiplyAdds, points, onlyIf, ...plain }): Launch => ({
      ...plain,
      operands: operands.map(place),
      sizes: sizes.map(size),
      scalars: scalars.map((scalar) => (typeof scalar === 'string' ? Number(scalar) : scalar)),
      grid: grid && { threads: grid[0], blocks: size(grid[1]) },
      work: size(work),
      multiplyAdds: multiplyAdds === undefined ? undefined : size(multiplyAdds),
      points: points === undefined ? undefined : size(points),
      onlyIf: onlyIf === undefined ? undefined : size(onlyIf),
    }),
  );
  const preparing = data.preparingPrograms.map(([key, inner]) => ({ key, program: decodeProgram(inner) }));
  return {
    target: data.target,
    modules: data.modules,
    guards: data.guards.map(([test, each]) => ({ test, size: size(each) as Polynomial })),
    launches,
    outputs: data.outputs.map(place),
    updates: data.updates?.map(({ copy, slices }) => ({ copy: launches[copy], slices: slices.map(place) })),
    preparations: data.preparations.map(([at, inputs]): Preparation => ({ ...preparing[at], inputs })),
  };
}
