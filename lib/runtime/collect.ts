// Runs V8's garbage collector, for memory whose pressure V8 does not see.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { parseFlag } from './settings.js';

type Collector = (options?: { type: 'minor' }) => void;

let isAllowed: boolean | undefined;
let collector: Collector | null | undefined;

function collectorOfNewContext(): Collector | undefined {
  return runInNewContext('globalThis.gc') as Collector | undefined;
}

function findCollector(): Collector | null {
  let found = collectorOfNewContext();
  // The flag is the process's, and another thread may put it back in between.
  for (let attempt = 0; found === undefined && attempt < 16; attempt++) {
    setFlagsFromString('--expose-gc');
    found = collectorOfNewContext();
    setFlagsFromString('--no-expose-gc');
  }
  return found ?? null;
}

function canCollect(): boolean {
  if (collector === undefined) collector = findCollector();
  return collector !== null;
}

/** Whether to collect ahead of need. A GPU that is full is always worth a collection. */
export function mayForceCollections(): boolean {
  return (isAllowed ??= parseFlag('TRACEFUSE_FORCE_GC', true)) && canCollect();
}

function neededCollector(): Collector {
  if (!canCollect()) throw new Error('freeing GPU memory needs the garbage collector: run node with --expose-gc');
  return collector as Collector;
}

/** Takes up to a millisecond, and finds what was made and dropped lately. */
export function collectYoung(): void {
  neededCollector()({ type: 'minor' });
}

export function collectAll(): void {
  neededCollector()();
}
