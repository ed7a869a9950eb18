// The results of prepare graphs. Each lives as long as all the storages that it was made from.
import type { Preparation } from '../program/program.js';
import type { Storage } from '../runtime/storage.js';
import { getOrAdd } from '../support/collections.js';
import { execute } from './execute.js';
import { host } from './processor.js';
import type { Processor } from './processor.js';
import { releaseIfMapped } from './release.js';
import type { View } from './view.js';

/** One level for each input of a preparation. */
class Derived {
  readonly byStorage = new WeakMap<Storage, Derived>();
  readonly results = new Map<string, View>();
}

/** A program that takes ever new slices of one storage keeps only the latest. */
const maxResultsPerStorage = 1024;

const root = new Derived();

/** Unlike an error in the data, a lack of memory or a GPU's failure may not happen again. */
export function failedByChance(result: View | undefined): boolean {
  const fault = result?.storage.job?.fault;
  return fault !== undefined && (fault.kind === 'outOfMemory' || fault.message !== undefined);
}

/** `recipe` has the shapes and strides in it, so variants and functions that do the same to a weight share the result. */
function resultOf({ key: recipe, program }: Preparation, sources: readonly View[], processor: Processor): View {
  const { results } = sources.reduce(
    (level, { storage }) => getOrAdd(level.byStorage, storage, () => new Derived()),
    root,
  );
  const key = sources.every(({ offset }) => offset === 0)
    ? recipe
    : `${sources.map(({ offset }) => offset).join()} ${recipe}`;
  if (failedByChance(results.get(key))) results.delete(key);
  return getOrAdd(results, key, () => {
    if (results.size >= maxResultsPerStorage) results.clear();
    const [result] = execute(processor.plan(program), sources, [], { processor, kept: true });
    // Every later run needs it as it is.
    result.storage.isPinned = true;
    for (const { storage } of sources) releaseIfMapped(storage);
    return result;
  });
}

/** A result, with what it was made from as numbers, which keep nothing alive. */
interface Latest {
  readonly serials: readonly number[];
  readonly offsets: readonly number[];
  readonly result: View;
}

function isCurrent({ serials, offsets, result }: Latest, inputs: readonly number[], views: readonly View[]): boolean {
  for (let at = 0; at < inputs.length; at++) {
    const { storage, offset } = views[inputs[at]];
    if (storage.serial !== serials[at] || offset !== offsets[at]) return false;
  }
  return !failedByChance(result);
}

/** Returns a function from a graph's inputs, followed by the results of earlier preparations, to this one's result. */
export function preparer(preparation: Preparation, processor = host): (views: readonly View[]) => View {
  const { inputs } = preparation;
  // By the first source. Stacked weights have dozens, and this spares a look-up for each of them on every run.
  const latestResults = new WeakMap<Storage, Latest>();
  return (views) => {
    const first = views[inputs[0]].storage;
    const latest = latestResults.get(first);
    if (latest !== undefined && isCurrent(latest, inputs, views)) return latest.result;
    const sources = inputs.map((position) => views[position]);
    const result = resultOf(preparation, sources, processor);
    const [serials, offsets] = [sources.map(({ storage }) => storage.serial), sources.map(({ offset }) => offset)];
    latestResults.set(first, { serials, offsets, result });
    return result;
  };
}
