// Unfinished work on disk carries its owner in its name, so that what a killed process or worker left can be told from
// what is still in use.
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, join } from 'node:path';
import { codeOf } from '../support/describe.js';
import { ignoreErrors, disk } from './io-task.js';
import type { IoTask } from './io-task.js';

/** For an owner on another machine or in another container, which cannot be asked. */
const staleAfterMs = 60 * 60 * 1000;

const tagPattern = /\.tracefuse-([0-9a-f]{8})-(\d{1,10})-[0-9a-f]{12}\.tmp$/;

interface Owner {
  /** Where `id` has its meaning. */
  readonly scope: string;
  readonly id: number;
}

let thisOwner: Owner | undefined;

function identify(): Owner {
  const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);
  try {
    // On Linux a thread has an id among the processes', which ends with a terminated worker.
    const [pid, , thread] = readlinkSync('/proc/thread-self').split('/').map(Number);
    const scope = readFileSync('/proc/sys/kernel/random/boot_id', 'latin1') + readlinkSync('/proc/self/ns/pid');
    return { scope: digest(scope), id: pid === process.pid ? thread : process.pid };
  } catch {
    return { scope: digest(hostname()), id: process.pid };
  }
}

function isRunning(id: number): boolean {
  try {
    return process.kill(id, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

/** A name that no other has, which starts with `stem`. */
export function temporaryName(stem: string): string {
  thisOwner ??= identify();
  return `${stem}.tracefuse-${thisOwner.scope}-${thisOwner.id}-${randomBytes(6).toString('hex')}.tmp`;
}

function* isStale(path: string): IoTask<boolean> {
  const [, scope, id] = tagPattern.exec(basename(path)) ?? [];
  if (scope === undefined) return false;
  thisOwner ??= identify();
  if (scope === thisOwner.scope) return !isRunning(Number(id));
  const found = yield* ignoreErrors(disk.stat(path));
  return found !== undefined && Date.now() - found.mtimeMs > staleAfterMs;
}

/** Touches nothing but what `temporaryName` named, and never throws. */
export function* removeStaleTemporaries(folder: string): IoTask {
  for (const name of (yield* ignoreErrors(disk.list(folder))) ?? []) {
    const path = join(folder, name);
    if (yield* isStale(path)) yield* ignoreErrors(disk.remove(path, { recursive: true, force: true }));
  }
}
