// Temporary folders for one build each, which go even when the process exits in the middle of it.
import { join } from 'node:path';
import { disk, ignoreErrors, runSync } from './io-task.js';
import type { IoTask } from './io-task.js';
import { removeStaleTemporaries, temporaryName } from './temporary-files.js';

const inUse = new Set<string>();

function remove(folder: string): IoTask {
  return ignoreErrors(disk.remove(folder, { recursive: true, force: true }));
}

function removeAll(): void {
  for (const folder of inUse) runSync(remove(folder));
}

/** Runs `work` in a new folder under `parent`, which goes afterwards. */
export function* withBuildFolder<T>(parent: string, work: (folder: string) => IoTask<T>): IoTask<T> {
  yield* removeStaleTemporaries(parent);
  const folder = join(parent, temporaryName('build'));
  if (inUse.size === 0) process.once('exit', removeAll);
  inUse.add(folder);
  try {
    yield* disk.mkdir(folder, { mode: 0o700 });
    return yield* work(folder);
  } finally {
    yield* remove(folder);
    inUse.delete(folder);
    if (inUse.size === 0) process.off('exit', removeAll);
  }
}
