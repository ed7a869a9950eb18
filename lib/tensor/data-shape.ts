import { withRecorder } from './recorder.js';
import type { Tensor } from './tensor.js';

/**
 * Works out something that a result's shape depends on, from the elements of `source`. That breaks the graph only if
 * the graph has yet to compute them. `read` runs eagerly.
 */
export function fromElements<T>(source: Tensor, read: () => T): T {
  source.materialise('dataShape');
  return withRecorder(null, read);
}
