// Weights in the form that matmul streams through. Eager and compiled runs share it, and where it holds the whole
// storage, it is the only copy that is kept.
import { contiguousLayout, isContiguous, permuteLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { product } from '../ir/size.js';
import { freshPlace, placeIn } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import { native } from '../runtime/addon.js';
import type { Storage } from '../runtime/storage.js';
import { getOrAdd } from '../support/collections.js';
import { bytesPerElement } from '../support/dtype.js';
import { bind } from './bind.js';
import { execute } from './execute.js';
import { layoutKey } from './view.js';
import type { View } from './view.js';

/** A smaller storage is not worth unpacking when something else reads it. */
const evictFromBytes = 64 << 10;

/** Ever new slices of one storage stop being kept at this many times its size. */
const maxKeptFactor = 2;

const packedForms = new WeakMap<Storage, { readonly byLayout: Map<string, View>; bytes: number }>();

export function hasPackedForm(storage: Storage): boolean {
  return packedForms.has(storage);
}

export function packedShape([depth, columns]: readonly number[]): number[] {
  const { panelWidth } = native().engine;
  return [Math.ceil(columns / panelWidth), depth, panelWidth];
}

/** Moves `from`, a layout in the source, to `to`. */
function move(kernel: 'pack' | 'unpack', source: View, from: Layout, to: Place): View {
  const operands = [placeIn({ dtype: source.dtype, length: 0, input: 0 }, from), to];
  const launch = { kernel, operands, sizes: [], scalars: [], work: to.allocation.length };
  return execute(bind({ launches: [launch], outputs: [to] }, []), [source], [], { kept: true })[0];
}

function evictPlain({ storage, dtype }: View, matrix: Layout<number>, packed: View): void {
  const length = product(matrix.shape);
  const dense = isContiguous(matrix) || isContiguous(permuteLayout(matrix, [1, 0]));
  const whole = dense && length * bytesPerElement[dtype] === storage.byteLength;
  // A storage that was needed again is used both ways, as tied embeddings are.
  if (!whole || storage.wasRestored || storage.byteLength < evictFromBytes) return;
  const plain = placeIn({ dtype, length }, matrix);
  storage.evict({ restore: () => move('unpack', packed, contiguousLayout(packed.shape), plain).storage });
}

/** `matrix` is [depth, columns], and counts its offset from the view's. */
export function packedForm(view: View, matrix: Layout<number>): View {
  const forms = getOrAdd(packedForms, view.storage, () => ({ byLayout: new Map<string, View>(), bytes: 0 }));
  const key = layoutKey({ ...matrix, offset: view.offset + matrix.offset });
  let packed = forms.byLayout.get(key);
  if (packed !== undefined) return packed;

  packed = move('pack', view, matrix, freshPlace({ shape: packedShape(matrix.shape), dtype: view.dtype }));
  if (forms.bytes < maxKeptFactor * view.storage.byteLength) {
    forms.byLayout.set(key, packed);
    forms.bytes += packed.storage.byteLength;
    evictPlain(view, matrix, packed);
  }
  return packed;
}
