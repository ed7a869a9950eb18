// Binding a program to one call's numbers gives a plan: the table that the addon runs, and the buffers that it needs.
import { contiguousLayout, isContiguous } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { product } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { evaluate } from '../ir/symbols.js';
import { enums } from '../program/abi.js';
import { blocksOf, isOpenEnded } from '../program/control.js';
import type { Allocation } from '../program/place.js';
import type { Body, Launch } from '../program/program.js';
import { arenaBuffer, PlanWriter, prebuiltKernel, windowBuffer } from '../runtime/plan.js';
import { getKnown } from '../support/collections.js';
import { bytesPerElement } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { planArena } from './arena.js';
import type { Lifetime } from './arena.js';
import { packedShape } from './panels.js';

export interface PlannedOutput {
  readonly layout: Layout<number>;
  readonly contiguous: boolean;
  readonly dtype: DType;
  /** The graph input that it is a view of, or else its position among the results. */
  readonly input: number | undefined;
  readonly result: number;
}

/** A result that must hold an input's elements before the run, which then writes these slices and nothing else. */
export interface PlannedUpdate {
  readonly input: number;
  readonly result: number;
  /** Each from its own start. */
  readonly slices: readonly Layout<number>[];
  /** Where the slices start, before binding. */
  readonly offsets: readonly Size[];
  /** What keeping the slices' old elements counts as. */
  readonly undoBytes: number;
}

export interface Temporary extends Lifetime {
  last: number;
  /** In the arena. */
  offset: number;
}

/** The buffers of a run are the results, then the sources. */
export interface Plan {
  readonly table: Float64Array;
  /** Those in the table. */
  readonly launches: readonly Launch[];
  /** Positions in the table that take a scalar of the call. */
  readonly scalars: readonly { readonly position: number; readonly slot: number }[];
  readonly resultBytes: readonly number[];
  readonly sources: readonly Allocation[];
  readonly temporaries: readonly Temporary[];
  readonly outputs: readonly PlannedOutput[];
  readonly updates: readonly PlannedUpdate[];
  /** Where the slices of all updates start, in order. */
  readonly sliceStarts: readonly number[];
  readonly small: boolean;
  /** It has a loop that may never end. */
  readonly openEnded: boolean;
}

/** A word of the table that is `base + scale * size`. */
export interface SymbolicWord {
  readonly position: number;
  readonly base: number;
  readonly scale: number;
  readonly size: Size;
}

/** How a device numbers a program's kernels, and aligns its intermediate results. */
export interface Linking {
  readonly kernelId: (kernel: Launch['kernel']) => number;
  readonly arenaAlignment?: number;
}

export function cpuLinking(firstGenerated: number): Linking {
  return { kernelId: (kernel) => (typeof kernel === 'string' ? prebuiltKernel(kernel) : firstGenerated + kernel) };
}

const prebuiltOnly = cpuLinking(0);

/** About as long as waking another thread takes. */
const smallWork = 400_000;
const workPerLaunch = 500;
const workPerMultiplyAdd = 1 / 8;

/** A fused loop keeps its values in vector registers, so its operations cost far less than a pass over memory each. */
const workPerFusedOperation = 1 / 16;

/** A smaller tensor is copied faster than its slices are saved, and so is one that is updated in large part. */
const inPlaceFromBytes = 16 << 10;
const maxUpdatedShare = 1 / 4;

/** A saved slice costs its objects too, and a launch whenever an older value is rebuilt. */
const minUndoBytes = 1024;
const maxUndoLaunches = 4096;

function undoBytesOf(slices: readonly Layout<number>[], dtype: DType, wholeBytes: number): number {
  const least = Math.max(minUndoBytes, wholeBytes / maxUndoLaunches);
  return slices.reduce((sum, { shape }) => sum + Math.max(product(shape) * bytesPerElement[dtype], least), 0);
}

/** For sizes that have just been written. */
function lastWords({ length }: PlanWriter, sizes: readonly Size[]): SymbolicWord[] {
  return sizes.map((size, at) => ({ position: length - sizes.length + at, base: 0, scale: 1, size }));
}

export function isSmall(launches: readonly Launch[], numbers: readonly number[]): boolean {
  let total = 0;
  let rounds = 1;
  const outerRounds: number[] = [];
  for (const { control, sizes, work, multiplyAdds = 0, points } of launches) {
    if (control === 'loop') return false;
    if (control === 'repeat') rounds = outerRounds.pop() ?? 1;
    if (control === 'scan') {
      outerRounds.push(rounds);
      rounds *= evaluate(sizes[0], numbers);
    }
    const operations = evaluate(work, numbers);
    const simple =
      points === undefined ? operations : Math.max(evaluate(points, numbers), operations * workPerFusedOperation);
    total += rounds * (simple + workPerLaunch + evaluate(multiplyAdds, numbers) * workPerMultiplyAdd);
    if (total > smallWork) return false;
  }
  return true;
}

/** What a loop reads from before it is read again in the next round, so it lives to the loop's end. */
function keepThroughLoops(launches: readonly Launch[], temporaries: readonly Temporary[]): void {
  for (const { first, last } of blocksOf(launches)) {
    if (launches[first].control === 'branch') continue;
    for (const each of temporaries) if (each.first < first && each.last > first) each.last = Math.max(each.last, last);
  }
}

/** If `words` is given, those that come from the program's sizes are added to it. */
export function bind(program: Body, numbers: readonly number[], linking = prebuiltOnly, words?: SymbolicWord[]): Plan {
  const valueOf = (size: Size): number => evaluate(size, numbers);
  const bytesOf = ({ length, dtype }: Allocation): number => valueOf(length) * bytesPerElement[dtype];
  const layoutOf = ({ shape, strides, offset }: Layout): Layout<number> => ({
    shape: shape.map(valueOf),
    strides: strides.map(valueOf),
    offset: valueOf(offset),
  });

  const buffers = new Map<Allocation, number>();
  const resultBytes: number[] = [];
  const outputs = program.outputs.map((place) => {
    const { allocation } = place;
    const { input, dtype } = allocation;
    if (input === undefined && !buffers.has(allocation))
      buffers.set(allocation, resultBytes.push(bytesOf(allocation)) - 1);
    const layout = layoutOf(place);
    return { layout, contiguous: isContiguous(layout), dtype, input, result: buffers.get(allocation) ?? -1 };
  });

  let launches = program.launches.filter(({ onlyIf }) => onlyIf === undefined || valueOf(onlyIf) > 0);
  const updates: PlannedUpdate[] = [];
  const sliceStarts: number[] = [];
  if (program.updates !== undefined) {
    const dropped = new Set<Launch>();
    for (const { copy, slices: places } of program.updates) {
      const [{ input = 0, dtype }, updated] = copy.operands.map(({ allocation }) => allocation);
      const [slices, bytes] = [places.map((place) => layoutOf({ ...place, offset: 0 })), bytesOf(updated)];
      const undoBytes = undoBytesOf(slices, dtype, bytes);
      if (bytes < inPlaceFromBytes || undoBytes > bytes * maxUpdatedShare) continue;
      const offsets = places.map(({ offset }) => offset);
      updates.push({ input, result: getKnown(buffers, updated), slices, offsets, undoBytes });
      for (const offset of offsets) sliceStarts.push(valueOf(offset));
      dropped.add(copy);
    }
    launches = launches.filter((launch) => !dropped.has(launch));
  }

  const sources: Allocation[] = [];
  const inArena = new Map<Allocation, Temporary>();
  let windows: Map<Allocation, Allocation> | undefined;
  let steers = false;
  launches.forEach(({ control, operands }, step) => {
    steers ||= control !== undefined;
    if (control === 'window') {
      const [rows, window] = operands.map(({ allocation }) => allocation);
      buffers.set(window, windowBuffer((windows ??= new Map()).size));
      windows.set(window, windows.get(rows) ?? rows);
    }
    for (const operand of operands) {
      // To use a window is to use the buffer under it.
      const allocation = windows?.get(operand.allocation) ?? operand.allocation;
      if (buffers.has(allocation)) continue;
      const known = inArena.get(allocation);
      if (known !== undefined) known.last = step;
      else if (allocation.input !== undefined)
        buffers.set(allocation, resultBytes.length + sources.push(allocation) - 1);
      else inArena.set(allocation, { bytes: bytesOf(allocation), first: step, last: step, offset: 0 });
    }
  });
  const temporaries = [...inArena.values()];
  if (steers) keepThroughLoops(launches, temporaries);
  const arena = planArena(temporaries, linking.arenaAlignment);
  temporaries.forEach((temporary, index) => (temporary.offset = arena.offsets[index]));

  const writer = new PlanWriter(arena.bytes);
  const scalarPositions: { position: number; slot: number }[] = [];
  for (const { kernel, control, operands, sizes: own, scalars, grid } of launches) {
    const sizes = grid ? [grid.blocks, grid.threads, ...own] : own;
    const number = control === undefined ? linking.kernelId(kernel) : ~enums.Control.indexOf(control);
    writer.launch(number, operands.length, sizes.length, scalars.length);
    for (const operand of operands) {
      const { allocation } = operand;
      const { packedFrom } = allocation;
      const { shape, strides, offset } = packedFrom ? contiguousLayout(packedShape(packedFrom)) : operand;
      const buffer = buffers.get(allocation) ?? arenaBuffer;
      const base = buffer === arenaBuffer ? getKnown(inArena, allocation).offset : 0;
      const { dtype } = allocation;
      const position = writer.operand(buffer, base, valueOf(offset), dtype, shape.map(valueOf), strides.map(valueOf));
      words?.push(
        { position, base, scale: bytesPerElement[dtype], size: offset },
        ...lastWords(writer, [...shape, ...strides]),
      );
    }
    for (const size of sizes) writer.number(valueOf(size));
    words?.push(...lastWords(writer, sizes));
    for (const scalar of scalars) {
      if (typeof scalar === 'number') writer.number(scalar);
      else scalarPositions.push({ position: writer.number(0), slot: scalar.slot });
    }
  }
  const [table, small] = [writer.finish(), isSmall(launches, numbers)];
  return {
    table,
    launches,
    scalars: scalarPositions,
    resultBytes,
    sources,
    temporaries,
    outputs,
    updates,
    sliceStarts,
    small,
    openEnded: steers && isOpenEnded(launches),
  };
}
