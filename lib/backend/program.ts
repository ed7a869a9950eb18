// A program is a list of launches over sizes that may be symbolic. Binding it to one call's numbers gives a plan.
import type { Layout } from '../ir/layout.js';
import type { Scalar } from '../ir/node.js';
import type { Size } from '../ir/size.js';
import { evaluate } from '../ir/symbols.js';
import { planArena } from '../loops/arena.js';
import type { Allocation, Place } from '../loops/place.js';
import { arenaBuffer, PlanWriter, prebuiltKernel } from '../runtime/plan.js';
import { bytesPerElement } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';

export interface Launch {
  /** A prebuilt kernel's name, or a generated one's position in its library. */
  readonly kernel: string | number;
  readonly operands: readonly Place[];
  readonly sizes: readonly Size[];
  readonly scalars: readonly Scalar[];
  /** Roughly, in simple operations on one element. */
  readonly work: Size;
  /** Multiply-adds in a register tile, which are much cheaper. */
  readonly multiplyAdds?: Size;
  /** The ops that a compiled launch stands for. */
  readonly ops?: readonly string[];
}

export interface Program {
  readonly launches: readonly Launch[];
  readonly outputs: readonly Place[];
}

export interface PlannedOutput {
  readonly layout: Layout<number>;
  readonly dtype: DType;
  /** The graph input that it is a view of, or else its position among the results. */
  readonly input: number | undefined;
  readonly result: number;
}

/** The buffers of a run are the results, then the sources. */
export interface Plan {
  readonly table: Float64Array;
  /** Positions in the table that take a scalar of the call. */
  readonly scalars: readonly { readonly position: number; readonly slot: number }[];
  readonly resultBytes: readonly number[];
  readonly sources: readonly Allocation[];
  readonly outputs: readonly PlannedOutput[];
  readonly small: boolean;
}

/** About as long as waking another thread takes. */
const smallWork = 400_000;
const workPerLaunch = 500;
const workPerMultiplyAdd = 1 / 8;

export function bind({ launches, outputs }: Program, numbers: readonly number[], firstGenerated = 0): Plan {
  const valueOf = (size: Size): number => evaluate(size, numbers);
  const bytesOf = ({ length, dtype }: Allocation): number => valueOf(length) * bytesPerElement[dtype];

  const buffers = new Map<Allocation, number>();
  const resultBytes: number[] = [];
  const plannedOutputs = outputs.map(({ allocation, shape, strides, offset }) => {
    const { input, dtype } = allocation;
    if (input === undefined && !buffers.has(allocation))
      buffers.set(allocation, resultBytes.push(bytesOf(allocation)) - 1);
    const layout = { shape: shape.map(valueOf), strides: strides.map(valueOf), offset: valueOf(offset) };
    return { layout, dtype, input, result: buffers.get(allocation) ?? -1 };
  });

  const sources: Allocation[] = [];
  const temporaries = new Map<Allocation, { bytes: number; first: number; last: number; index: number }>();
  launches.forEach(({ operands }, step) => {
    for (const { allocation } of operands) {
      if (buffers.has(allocation)) continue;
      const known = temporaries.get(allocation);
      if (known !== undefined) known.last = step;
      else if (allocation.input !== undefined)
        buffers.set(allocation, resultBytes.length + sources.push(allocation) - 1);
      else
        temporaries.set(allocation, { bytes: bytesOf(allocation), first: step, last: step, index: temporaries.size });
    }
  });
  const arena = planArena([...temporaries.values()]);

  const writer = new PlanWriter(arena.bytes);
  const scalarPositions: { position: number; slot: number }[] = [];
  let totalWork = 0;
  for (const { kernel, operands, sizes, scalars, work, multiplyAdds = 0 } of launches) {
    const id = typeof kernel === 'string' ? prebuiltKernel(kernel) : firstGenerated + kernel;
    writer.launch(id, operands.length, sizes.length, scalars.length);
    for (const { allocation, shape, strides, offset } of operands) {
      const temporary = temporaries.get(allocation);
      const base = temporary === undefined ? 0 : arena.offsets[temporary.index];
      const buffer = buffers.get(allocation) ?? arenaBuffer;
      writer.operand(buffer, base, valueOf(offset), allocation.dtype, shape.map(valueOf), strides.map(valueOf));
    }
    for (const size of sizes) writer.number(valueOf(size));
    for (const scalar of scalars) {
      if (typeof scalar === 'number') writer.number(scalar);
      else scalarPositions.push({ position: writer.number(0), slot: scalar.slot });
    }
    totalWork += workPerLaunch + valueOf(work) + valueOf(multiplyAdds) * workPerMultiplyAdd;
  }
  const small = totalWork <= smallWork;
  return { table: writer.finish(), scalars: scalarPositions, resultBytes, sources, outputs: plannedOutputs, small };
}
