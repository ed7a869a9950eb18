// A weight that has been packed or folded gives its old pages back at once. A garbage collection may be far off.
import { contiguousLayout } from '../ir/layout.js';
import { prebuilt } from '../program/arguments.js';
import { placeIn } from '../program/place.js';
import { isMapped } from '../runtime/mapping.js';
import type { Storage } from '../runtime/storage.js';
import { bind } from './bind.js';
import { dispatcher } from './dispatch.js';

/** The jobs so far still see the bytes. Later ones see zeros, unless the bytes are mapped from a file. */
export function releasePages(bytes: Uint8Array): void {
  const length = bytes.byteLength;
  const place = placeIn({ dtype: 'uint8', length, input: 0 }, contiguousLayout([length]));
  const launch = prebuilt('releasePages', { bytes: place }, length / 64);
  const plan = bind({ launches: [launch], outputs: [] }, []);
  const { table, small } = plan;
  dispatcher.submit({ table, gpu: undefined, buffers: [bytes], sources: [], small, bytes: 0, olderBytes: 0 }, plan, []);
}

export function releaseIfMapped(storage: Storage): void {
  const bytes = storage.isEvicted ? undefined : storage.acquire();
  if (bytes instanceof Uint8Array && isMapped(bytes)) releasePages(bytes);
}
