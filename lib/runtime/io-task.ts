// Work with files and processes, written once as a generator, and run either at once or off the event loop.
import * as fs from 'node:fs';
import * as promises from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';

interface Effect<T> {
  blocking(): T;
  nonBlocking(): Promise<T>;
}

export type IoTask<T = void> = Generator<Effect<unknown>, T, unknown>;

export function* effect<T>(blocking: () => T, nonBlocking: () => Promise<T>): IoTask<T> {
  return (yield { blocking, nonBlocking }) as T;
}

export function runSync<T>(task: IoTask<T>): T {
  let step = task.next();
  while (step.done !== true) {
    let result: unknown;
    try {
      result = step.value.blocking();
    } catch (error) {
      step = task.throw(error);
      continue;
    }
    step = task.next(result);
  }
  return step.value;
}

export async function runAsync<T>(task: IoTask<T>): Promise<T> {
  let step = task.next();
  while (step.done !== true) {
    step = await step.value.nonBlocking().then(
      (result) => task.next(result),
      (error: unknown) => task.throw(error),
    );
  }
  return step.value;
}

/** For tidying, where another process may have been quicker and a failure does no harm. */
export function* ignoreErrors<T>(task: IoTask<T>): IoTask<T | undefined> {
  try {
    return yield* task;
  } catch {
    return undefined;
  }
}

export function sleep(ms: number): IoTask {
  return effect(
    () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
    () => setTimeout(ms),
  );
}

function lift<Arguments extends unknown[], T>(
  blocking: (...args: Arguments) => T,
  nonBlocking: (...args: NoInfer<Arguments>) => Promise<NoInfer<T>>,
): (...args: Arguments) => IoTask<T> {
  return (...args) =>
    effect(
      () => blocking(...args),
      () => nonBlocking(...args),
    );
}

export const disk = {
  chmod: lift(fs.chmodSync, promises.chmod),
  list: lift<[string], string[]>(fs.readdirSync, promises.readdir),
  mkdir: lift<[string, fs.MakeDirectoryOptions], unknown>(fs.mkdirSync, promises.mkdir),
  read: lift<[string], Buffer>(fs.readFileSync, promises.readFile),
  remove: lift(fs.rmSync, promises.rm),
  rename: lift(fs.renameSync, promises.rename),
  stat: lift<[string], fs.Stats>(fs.statSync, promises.stat),
  write: lift<[string, string | Uint8Array], void>(fs.writeFileSync, promises.writeFile),
};
