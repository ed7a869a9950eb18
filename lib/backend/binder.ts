// From one step of decoding to the next, only positions and live lengths change. No buffer does, so the last plan
// serves with those words of its table replaced, which costs a fraction of binding.
import { SizeList } from '../ir/size-list.js';
import { plus, times } from '../ir/size.js';
import { evaluate, slotsIn } from '../ir/symbols.js';
import { bind, isSmall } from './bind.js';
import type { Linking, Plan, SymbolicWord } from './bind.js';
import type { Program } from './program.js';

type Binder = (numbers: readonly number[]) => Plan;

/** The numbers that decide anything of a plan but its table's words and where its updates write. */
function decidingSlots({ launches, outputs, updates = [] }: Program): Set<number> {
  const sizes = [
    ...launches.flatMap(({ operands }) => operands.map(({ allocation }) => allocation.length)),
    ...outputs.flatMap(({ allocation, shape, strides, offset }) => [allocation.length, offset, ...shape, ...strides]),
    ...updates.flatMap(({ slices }) => slices.flatMap(({ shape, strides }) => [...shape, ...strides])),
  ];
  return new Set(sizes.flatMap(slotsIn));
}

function patcher(plan: Plan, words: readonly SymbolicWord[]): Binder {
  const positions = Int32Array.from(words, ({ position }) => position);
  const contents = new SizeList(words.map(({ base, scale, size }) => plus(base, times(scale, size))));
  const sliceOffsets = new SizeList(plan.updates.flatMap(({ offsets }) => offsets));
  return (numbers) => {
    const [table, values] = [plan.table.slice(), contents.evaluate(numbers)];
    for (let at = 0; at < positions.length; at++) table[positions[at]] = values[at];
    for (const { position, grid } of plan.grids) table[position] = grid.blocks((size) => evaluate(size, numbers));
    const sliceStarts = Array.from(sliceOffsets.evaluate(numbers));
    return { ...plan, table, sliceStarts, small: isSmall(plan.launches, numbers) };
  };
}

/** `bind` for the calls of one program. */
export function binder(program: Program, linking: Linking): Binder {
  const deciding = decidingSlots(program);
  const slots = [...deciding];
  let last: { readonly plan: Plan; readonly sizes: readonly number[]; patch?: Binder } | undefined;

  return (numbers) => {
    if (last?.sizes.every((size, at) => numbers[slots[at]] === size) !== true) {
      last = { plan: bind(program, numbers, linking), sizes: slots.map((slot) => numbers[slot]) };
      return last.plan;
    }
    // Found only now, since most programs never come here.
    if (last.patch === undefined) {
      const words: SymbolicWord[] = [];
      bind(program, numbers, linking, words);
      const changing = words.filter(({ size }) => slotsIn(size).some((slot) => !deciding.has(slot)));
      last.patch = patcher(last.plan, changing);
    }
    return last.patch(numbers);
  };
}
