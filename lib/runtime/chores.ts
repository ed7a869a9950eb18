// Work with files and processes, written once as a generator, and run either at once or off the event loop.
import * as fs from 'node:fs';
import * as promises from 'node:fs/promises';

interface Action<T> {
  now(): T;
  later(): Promise<T>;
}

export type Chore<T = void> = Generator<Action<unknown>, T, unknown>;

export function* act<T>(now: () => T, later: () => Promise<T>): Chore<T> {
  return (yield { now, later }) as T;
}

export function doNow<T>(chore: Chore<T>): T {
  let step = chore.next();
  while (step.done !== true) {
    let result: unknown;
    try {
      result = step.value.now();
    } catch (error) {
      step = chore.throw(error);
      continue;
    }
    step = chore.next(result);
  }
  return step.value;
}

export async function doInBackground<T>(chore: Chore<T>): Promise<T> {
  let step = chore.next();
  while (step.done !== true) {
    step = await step.value.later().then(
      (result) => chore.next(result),
      (error: unknown) => chore.throw(error),
    );
  }
  return step.value;
}

/** For tidying, where another process may have been quicker and a failure does no harm. */
export function* attempt<T>(chore: Chore<T>): Chore<T | undefined> {
  try {
    return yield* chore;
  } catch {
    return undefined;
  }
}

function either<Arguments extends unknown[], T>(
  now: (...args: Arguments) => T,
  later: (...args: NoInfer<Arguments>) => Promise<NoInfer<T>>,
): (...args: Arguments) => Chore<T> {
  return (...args) =>
    act(
      () => now(...args),
      () => later(...args),
    );
}

export const disk = {
  append: either<[string, Uint8Array], void>(fs.appendFileSync, promises.appendFile),
  chmod: either(fs.chmodSync, promises.chmod),
  list: either<[string], string[]>(fs.readdirSync, promises.readdir),
  mkdir: either<[string, fs.MakeDirectoryOptions], unknown>(fs.mkdirSync, promises.mkdir),
  read: either<[string], Buffer>(fs.readFileSync, promises.readFile),
  remove: either(fs.rmSync, promises.rm),
  rename: either(fs.renameSync, promises.rename),
  stat: either<[string], fs.Stats>(fs.statSync, promises.stat),
  write: either<[string, string], void>(fs.writeFileSync, promises.writeFile),
};
