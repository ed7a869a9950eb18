import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import type { FileFacts } from './client.js';

/** Writes a new file, and throws unless its contents are those that the hub announced. */
export async function saveVerified(
  chunks: AsyncIterable<Uint8Array>,
  { etag, size }: FileFacts,
  path: string,
  report: (loaded: number) => void,
): Promise<void> {
  const hash = /^[0-9a-f]{64}$/.test(etag) ? createHash('sha256') : undefined;
  const file = await open(path, 'wx');
  try {
    let loaded = 0;
    report(loaded);
    for await (const chunk of chunks) {
      loaded += chunk.length;
      if (size !== undefined && loaded > size) throw new Error(`more arrived than the ${size} bytes announced`);
      hash?.update(chunk);
      await file.appendFile(chunk);
      report(loaded);
    }
    if (size !== undefined && loaded < size) throw new Error(`it ended after ${loaded} of ${size} bytes`);
    if (hash !== undefined && hash.digest('hex') !== etag) throw new Error('its SHA-256 is not the one announced');
    // Otherwise a crash could leave the final name on a short file.
    await file.sync();
  } finally {
    await file.close();
  }
}
