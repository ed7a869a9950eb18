// V8 cannot see what a tensor holds on a GPU, so it has to be told when to collect.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

type Collector = (options?: { type: 'minor' }) => void;

let collector: Collector | undefined;

function collectorOfNewContext(): Collector | undefined {
  return runInNewContext('globalThis.gc') as Collector | undefined;
}

function findCollector(): Collector {
  let found = collectorOfNewContext();
  // The flag is the process's, and another thread may put it back in between.
  for (let attempt = 0; found === undefined && attempt < 16; attempt++) {
    setFlagsFromString('--expose-gc');
    found = collectorOfNewContext();
    setFlagsFromString('--no-expose-gc');
  }
  if (found === undefined) throw new Error('freeing GPU memory needs the garbage collector: run node with --expose-gc');
  return found;
}

/** Takes about a millisecond, and finds what was made and dropped lately. */
export function collectYoung(): void {
  (collector ??= findCollector())({ type: 'minor' });
}

export function collectAll(): void {
  (collector ??= findCollector())();
}
