// The steps that steer a program. They lie among its launches and nest as brackets do, which native/runtime/plan.cc checks.
//
//   branch(flag) … otherwise … endBranch
//   loop … exitUnless(flag) … repeat
//   scan(rounds, reverse), window(rows, window) …, … repeat
//
// A window is a buffer that is, in each round of its scan, that round's row of a matrix. So no row is copied.
import type { Size } from '../ir/size.js';
import type { Choice } from './abi.js';
import type { Place } from './place.js';
import type { Launch } from './program.js';

export function controlStep(
  control: Choice<'Control'>,
  operands: readonly Place[] = [],
  sizes: readonly Size[] = [],
): Launch {
  return { kernel: control, control, operands, sizes, scalars: [], work: 0 };
}

export function opensBlock({ control }: Launch): boolean {
  return control === 'branch' || control === 'loop' || control === 'scan';
}

export function closesBlock({ control }: Launch): boolean {
  return control === 'endBranch' || control === 'repeat';
}

export interface Block {
  readonly first: number;
  readonly last: number;
}

/** Inner ones come before those around them. */
export function blocksOf(launches: readonly Launch[]): Block[] {
  const blocks: Block[] = [];
  const open: number[] = [];
  launches.forEach((launch, step) => {
    if (opensBlock(launch)) open.push(step);
    else if (closesBlock(launch)) blocks.push({ first: open.pop() as number, last: step });
  });
  return blocks;
}

/** Only the data decides when its loops end, if ever. */
export function isOpenEnded(launches: readonly Launch[]): boolean {
  return launches.some(({ control }) => control === 'loop');
}
