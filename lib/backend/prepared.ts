// The results of prepare graphs. Each lives as long as all the storages that it was made from.
import { printGraph } from '../ir/print.js';
import type { Preparation } from '../passes/prepare.js';
import type { Storage } from '../runtime/storage.js';
import { getOrAdd } from '../support/collections.js';
import { runEager } from './eager.js';
import type { View } from './view.js';

/** One level for each input of a preparation. */
class Derived {
  readonly byStorage = new WeakMap<Storage, Derived>();
  readonly results = new Map<string, View>();
}

/** A program that takes ever new slices of one storage keeps only the latest. */
const maxResultsPerStorage = 1024;

const root = new Derived();

/** Returns a function from a graph's inputs, followed by the results of earlier preparations, to this one's result. */
export function preparer({ graph, inputs }: Preparation): (views: readonly View[]) => View {
  // Shapes and strides are in the text, so variants and functions that do the same to a weight share the result.
  const recipe = printGraph(graph);
  return (views) => {
    const sources = inputs.map((position) => views[position]);
    const { results } = sources.reduce(
      (level, { storage }) => getOrAdd(level.byStorage, storage, () => new Derived()),
      root,
    );
    const key = sources.every(({ offset }) => offset === 0)
      ? recipe
      : `${sources.map(({ offset }) => offset).join()} ${recipe}`;
    // Unlike an error in the data, this one may not happen again.
    if (results.get(key)?.storage.job?.fault?.kind === 'outOfMemory') results.delete(key);
    return getOrAdd(results, key, () => {
      if (results.size >= maxResultsPerStorage) results.clear();
      const [result] = runEager(graph, sources, true).outputs;
      // Every later run needs it as it is.
      result.storage.pins++;
      return result;
    });
  };
}
