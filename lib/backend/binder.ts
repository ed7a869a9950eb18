// From one step of decoding to the next, only positions and live lengths change. No buffer does, so the last plan
// serves with those words of its table replaced, which costs a fraction of binding.
import { atomsOf } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { evaluate } from '../ir/symbols.js';
import type { SizeSymbol } from '../ir/symbols.js';
import { bind, isSmall } from './bind.js';
import type { Linking, Plan, SymbolicWord } from './bind.js';
import type { Program } from './program.js';

const slotsIn = (size: Size): number[] => atomsOf(size).map((symbol) => (symbol as SizeSymbol).slot);

/** The numbers that decide anything of a plan but its table's words and where its updates write. */
function decidingSlots({ launches, outputs, updates = [] }: Program): Set<number> {
  const sizes = [
    ...launches.flatMap(({ operands }) => operands.map(({ allocation }) => allocation.length)),
    ...outputs.flatMap(({ allocation, shape, strides, offset }) => [allocation.length, offset, ...shape, ...strides]),
    ...updates.flatMap(({ slices }) => slices.flatMap(({ shape, strides }) => [...shape, ...strides])),
  ];
  return new Set(sizes.flatMap(slotsIn));
}

function patched(plan: Plan, words: readonly SymbolicWord[], numbers: readonly number[]): Plan {
  const table = plan.table.slice();
  for (const { position, base, scale, size } of words) table[position] = base + scale * evaluate(size, numbers);
  for (const { position, grid } of plan.grids) table[position] = grid.blocks((size) => evaluate(size, numbers));
  const updates = plan.updates.map((update) => ({
    ...update,
    slices: update.slices.map(({ shape, strides }, at) => ({
      shape,
      strides,
      offset: evaluate(update.offsets[at], numbers),
    })),
  }));
  return { ...plan, table, updates, small: isSmall(plan.launches, numbers) };
}

/** `bind` for the calls of one program. */
export function binder(program: Program, linking: Linking): (numbers: readonly number[]) => Plan {
  const deciding = decidingSlots(program);
  const slots = [...deciding];
  let last: { readonly plan: Plan; readonly sizes: readonly number[]; words?: SymbolicWord[] } | undefined;

  return (numbers) => {
    if (last?.sizes.every((size, at) => numbers[slots[at]] === size) !== true) {
      last = { plan: bind(program, numbers, linking), sizes: slots.map((slot) => numbers[slot]) };
      return last.plan;
    }
    // Found only now, since most programs never come here.
    if (last.words === undefined) {
      const words: SymbolicWord[] = [];
      bind(program, numbers, linking, words);
      last.words = words.filter(({ size }) => slotsIn(size).some((slot) => !deciding.has(slot)));
    }
    return patched(last.plan, last.words, numbers);
  };
}
