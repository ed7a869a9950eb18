import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import type { FileFacts } from './client.js';
import { Interruption, Retries } from './retry.js';

export interface Download {
  readonly facts: FileFacts;
  readonly signal: AbortSignal | undefined;
  readFrom(offset: number): AsyncIterable<Uint8Array>;
  report(loaded: number): void;
}

class WrongContents extends Error {}

function isSha256(etag: string): boolean {
  return /^[0-9a-f]{64}$/.test(etag);
}

/** Another process may still be writing the file, or remove it. */
async function* whateverIsIn(path: string): AsyncGenerator<Uint8Array> {
  try {
    yield* createReadStream(path, { highWaterMark: 1 << 20 });
  } catch {
    // The hub has the rest.
  }
}

async function save(download: Download, path: string, partial: string | undefined): Promise<void> {
  const { etag, size } = download.facts;
  const hash = isSha256(etag) ? createHash('sha256') : undefined;
  const file = await open(path, 'wx');
  const retries = new Retries(download.signal);
  let loaded = 0;
  const append = async (chunks: AsyncIterable<Uint8Array>): Promise<void> => {
    for await (const chunk of chunks) {
      download.signal?.throwIfAborted();
      loaded += chunk.length;
      if (size !== undefined && loaded > size) throw new WrongContents(`more arrived than the ${size} bytes announced`);
      hash?.update(chunk);
      await file.appendFile(chunk);
      retries.noteProgress();
      download.report(loaded);
    }
  };
  try {
    download.report(loaded);
    if (partial !== undefined) await append(whateverIsIn(partial));
    await retries.run(async () => {
      if (loaded !== size) await append(download.readFrom(loaded));
      if (size !== undefined && loaded < size) throw new Interruption(`it ended after ${loaded} of ${size} bytes`);
    });
    if (hash !== undefined && hash.digest('hex') !== etag) {
      throw new WrongContents('its SHA-256 is not the one announced');
    }
    // Otherwise a crash could leave the final name on a short file.
    await file.sync();
  } finally {
    await file.close();
  }
}

/**
 * Writes a new file, and throws unless its contents are those that the hub announced. `partial` is what another download
 * has of it so far. That is copied, and only where a hash will show whether it was right.
 */
export async function saveVerified(download: Download, path: string, partial: string | undefined): Promise<void> {
  if (partial !== undefined && isSha256(download.facts.etag)) {
    try {
      return await save(download, path, partial);
    } catch (error) {
      if (!(error instanceof WrongContents)) throw error;
      await rm(path);
    }
  }
  return save(download, path, undefined);
}
