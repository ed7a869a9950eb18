// Unfinished work on disk carries its maker in its name, so that what a killed process or worker left can be told from
// what is still in use.
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, join } from 'node:path';
import { codeOf } from '../support/describe.js';
import { attempt, disk } from './chores.js';
import type { Chore } from './chores.js';

/** For a maker on another machine or in another container, which cannot be asked. */
const abandonedAfterMs = 60 * 60 * 1000;

const tagPattern = /\.tracefuse-([0-9a-f]{8})-(\d{1,10})-[0-9a-f]{12}\.tmp$/;

interface Maker {
  /** Where `id` has its meaning. */
  readonly realm: string;
  readonly id: number;
}

let thisMaker: Maker | undefined;

function identify(): Maker {
  const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);
  try {
    // On Linux a thread has an id among the processes', which ends with a terminated worker.
    const [pid, , thread] = readlinkSync('/proc/thread-self').split('/').map(Number);
    const realm = readFileSync('/proc/sys/kernel/random/boot_id', 'latin1') + readlinkSync('/proc/self/ns/pid');
    return { realm: digest(realm), id: pid === process.pid ? thread : process.pid };
  } catch {
    return { realm: digest(hostname()), id: process.pid };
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
  thisMaker ??= identify();
  return `${stem}.tracefuse-${thisMaker.realm}-${thisMaker.id}-${randomBytes(6).toString('hex')}.tmp`;
}

function* isAbandoned(path: string): Chore<boolean> {
  const [, realm, id] = tagPattern.exec(basename(path)) ?? [];
  if (realm === undefined) return false;
  thisMaker ??= identify();
  if (realm === thisMaker.realm) return !isRunning(Number(id));
  const found = yield* attempt(disk.stat(path));
  return found !== undefined && Date.now() - found.mtimeMs > abandonedAfterMs;
}

/** Touches nothing but what `temporaryName` named, and never throws. */
export function* removeLeftovers(folder: string): Chore {
  for (const name of (yield* attempt(disk.list(folder))) ?? []) {
    const path = join(folder, name);
    if (yield* isAbandoned(path)) yield* attempt(disk.remove(path, { recursive: true, force: true }));
  }
}
