// An update is planned as a copy of the whole and a write of the slice. Where nothing reads the old value after that,
// the copy is needless: an intermediate is simply overwritten, and an input is offered for a takeover at run time.
import { isContiguous } from '../ir/layout.js';
import { product } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import { placeIn } from '../program/place.js';
import type { Allocation, Place } from '../program/place.js';
import type { Body, Launch } from '../program/program.js';

/** An input's position, or else the allocation itself. */
type Buffer = Allocation | number;

const bufferOf = ({ allocation }: Place): Buffer => allocation.input ?? allocation;

export function isWhole(place: Place): boolean {
  return place.offset === 0 && isContiguous(place) && knownEqual(product(place.shape), place.allocation.length);
}

/** Whether the launch at this step copies one whole buffer to another, for the next to update. */
function startsUpdate(launches: readonly Launch[], step: number): boolean {
  return launches[step + 1]?.updates === true && launches[step].operands.every(isWhole);
}

function lastUsesIn(launches: readonly Launch[]): Map<Buffer, number> {
  const lastUses = new Map<Buffer, number>();
  launches.forEach(({ operands }, step) => operands.forEach((operand) => lastUses.set(bufferOf(operand), step)));
  return lastUses;
}

/** Moves the update that these launches start with, and what needs it, behind all that reads the old value. */
function postponed(launches: readonly Launch[]): Launch[] | undefined {
  if (launches.some(({ control }) => control !== undefined)) return undefined;
  const [old, updated] = launches[0].operands.map(bufferOf);
  const unready = new Set([updated]);
  const first: Launch[] = [];
  const later: Launch[] = [];
  for (let step = 0; step < launches.length;) {
    const isUpdate = launches[step + 1]?.updates === true;
    const group = launches.slice(step, (step += isUpdate ? 2 : 1));
    const buffers = group.flatMap(({ operands }) => operands.map(bufferOf));
    if (!buffers.some((buffer) => unready.has(buffer))) {
      first.push(...group);
      continue;
    }
    if (later.length > 0 && buffers.includes(old)) return undefined;
    later.push(...group);
    // A generated kernel does not say which operands it writes. No launch writes to an input.
    for (const buffer of isUpdate ? buffers.slice(-1) : buffers) if (typeof buffer !== 'number') unready.add(buffer);
  }
  return [...first, ...later];
}

function withReadersFirst(original: readonly Launch[]): readonly Launch[] {
  let launches = original;
  let lastUses = lastUsesIn(launches);
  // Two updates of one value would otherwise pass each other for ever.
  const tried = new Set<Launch>();
  for (let step = 0; step < launches.length; step++) {
    const copy = launches[step];
    if (!startsUpdate(launches, step) || tried.has(copy)) continue;
    tried.add(copy);
    const last = lastUses.get(bufferOf(copy.operands[0])) ?? step;
    const end = launches[last + 1]?.updates === true ? last + 2 : last + 1;
    const reordered = last > step + 1 ? postponed(launches.slice(step, end)) : undefined;
    if (reordered === undefined) continue;
    launches = [...launches.slice(0, step), ...reordered, ...launches.slice(end)];
    lastUses = lastUsesIn(launches);
    step--;
  }
  return launches;
}

export function updatingInPlace(body: Body): Body {
  if (!body.launches.some(({ updates }) => updates)) return body;
  const ordered = withReadersFirst(body.launches);
  const lastUses = lastUsesIn(ordered);
  const returned = new Set(body.outputs.map(bufferOf));

  const overwritten = new Map<Allocation, Allocation>();
  const moved = (place: Place): Place => placeIn(overwritten.get(place.allocation) ?? place.allocation, place);
  const offers = new Map<Allocation, { copy: Launch; slices: Place[] }>();
  const launches: Launch[] = [];
  ordered.forEach((original, step) => {
    const launch = { ...original, operands: original.operands.map(moved) };
    const [from, to] = launch.operands;
    if (startsUpdate(ordered, step)) {
      const old = bufferOf(original.operands[0]);
      const isLastUse = lastUses.get(old) === step;
      if (isLastUse && typeof old === 'number') offers.set(to.allocation, { copy: launch, slices: [] });
      else if (isLastUse && !returned.has(old)) return void overwritten.set(to.allocation, from.allocation);
    }
    if (launch.updates === true) offers.get(to.allocation)?.slices.push(to);
    launches.push(launch);
  });

  const outputs = body.outputs.map(moved);
  const results = new Set(outputs.map(({ allocation }) => allocation));
  const updates = [...offers].flatMap(([allocation, update]) => (results.has(allocation) ? [update] : []));
  return { launches, outputs, updates };
}
