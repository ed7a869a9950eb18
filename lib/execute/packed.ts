// Weights in the form that matmul streams through. Eager and compiled runs share it, and where it holds the whole
// storage, it is the only copy that is kept.
import { contiguousLayout, isContiguous, permuteLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import { byteLengthOf } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { prebuilt } from '../program/arguments.js';
import { freshPlace, placeIn } from '../program/place.js';
import type { PackedMatrix, Place } from '../program/place.js';
import type { WeightFormat } from '../program/weight-formats.js';
import type { Storage } from '../runtime/storage.js';
import { getOrAdd } from '../support/collections.js';
import { bytesPerElement } from '../support/dtype.js';
import { bind } from './bind.js';
import type { Plan } from './bind.js';
import { execute } from './execute.js';
import { packedShape } from './panels.js';
import { host } from './processor.js';
import type { Processor } from './processor.js';
import { releasePages } from './release.js';
import { sharedBuffers } from './slabs.js';
import { layoutKey } from './view.js';
import type { View } from './view.js';

/** A smaller storage is not worth unpacking when something else reads it. */
const evictFromBytes = 64 << 10;

/** Ever new slices of one storage stop being kept at this many times its size. */
const maxKeptFactor = 2;

interface Forms {
  readonly byLayout: Map<string, View>;
  bytes: number;
  /** A plan asks with the same layout on every run, so this spares it the making of a key. */
  latest?: { readonly matrix: PackedMatrix; readonly offset: number; readonly packed: View };
}

const packedForms = new WeakMap<Storage, Forms>();

export function hasPackedForm(storage: Storage): boolean {
  return packedForms.has(storage);
}

/** Moves `from`, a layout in the source, to `to`. */
function move(
  kernel: 'pack' | 'unpack',
  format: WeightFormat,
  source: View,
  from: Layout,
  to: Place,
  processor: Processor = host,
): View {
  const input = placeIn({ dtype: source.dtype, length: 0, input: 0 }, from);
  const launch = prebuilt(kernel, { input, output: to, format }, to.allocation.length);
  return execute(bind({ launches: [launch], outputs: [to] }, []), [source], [], { processor, kept: true })[0];
}

function evictPlain({ storage, dtype }: View, matrix: PackedMatrix, packed: View, isNeeded: boolean): void {
  const length = product(matrix.shape);
  const dense = isContiguous(matrix) || isContiguous(permuteLayout(matrix, [1, 0]));
  const whole = dense && length * bytesPerElement[dtype] === storage.byteLength;
  // A storage that was needed again is used both ways, as tied embeddings are.
  if (!whole || storage.wasRestored || storage.byteLength < evictFromBytes) return;
  const plain = placeIn({ dtype, length }, matrix);
  if (!isNeeded && storage.readers === 0) releasePages(storage.acquire() as Uint8Array);
  storage.evict({
    restore: () => move('unpack', matrix.format, packed, contiguousLayout(packed.shape), plain).storage,
  });
}

function keyOf(view: View, matrix: PackedMatrix): string {
  return matrix.format + layoutKey({ ...matrix, offset: view.offset + matrix.offset });
}

/** What a plan reads as it is. Its run is not queued yet, but may hold those bytes already. */
function plainSources({ sources }: Plan, inputs: readonly View[]): Set<Storage> {
  return new Set(sources.flatMap(({ input = 0, packedFrom }) => (packedFrom ? [] : [inputs[input].storage])));
}

function pack(view: View, matrix: PackedMatrix, needed: ReadonlySet<Storage>, buffer?: Uint8Array): View {
  const forms = getOrAdd(packedForms, view.storage, (): Forms => ({ byLayout: new Map(), bytes: 0 }));
  const place = freshPlace({ shape: packedShape(matrix), dtype: view.dtype });
  const packed = move('pack', matrix.format, view, matrix, place, buffer && { ...host, allocate: () => buffer });
  if (forms.bytes < maxKeptFactor * view.storage.byteLength) {
    forms.byLayout.set(keyOf(view, matrix), packed);
    forms.bytes += packed.storage.byteLength;
    evictPlain(view, matrix, packed, needed.has(view.storage));
  }
  return packed;
}

/** The weights that one plan is the first to pack are most likely a model's, and live as long as each other. */
function packNewWeights(plan: Plan, inputs: readonly View[]): void {
  const weights = new Map<Storage, { view: View; matrix: PackedMatrix }>();
  for (const { input = 0, packedFrom: matrix } of plan.sources) {
    const view = inputs[input];
    if (matrix !== undefined && !hasPackedForm(view.storage)) getOrAdd(weights, view.storage, () => ({ view, matrix }));
  }
  const all = [...weights.values()];
  const buffers = sharedBuffers(all.map(({ view, matrix }) => byteLengthOf({ ...view, shape: packedShape(matrix) })));
  const needed = plainSources(plan, inputs);
  all.forEach(({ view, matrix }, at) => pack(view, matrix, needed, buffers[at]));
}

/** `view` is among the plan's inputs. `matrix` is [depth, columns], and counts its offset from the view's. */
export function packedForm(view: View, matrix: PackedMatrix, plan: Plan, inputs: readonly View[]): View {
  const latest = packedForms.get(view.storage)?.latest;
  if (latest?.matrix === matrix && latest.offset === view.offset) return latest.packed;
  if (!hasPackedForm(view.storage)) packNewWeights(plan, inputs);
  const forms = packedForms.get(view.storage);
  const packed = forms?.byLayout.get(keyOf(view, matrix));
  if (forms === undefined || packed === undefined) return pack(view, matrix, plainSources(plan, inputs));
  forms.latest = { matrix, offset: view.offset, packed };
  return packed;
}
