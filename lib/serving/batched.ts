import { types } from 'node:util';
import { range } from '../support/collections.js';
import { describeValue } from '../support/describe.js';
import type { Steps } from '../support/steps.js';
import { checkArity, checkOptions } from '../tensor/arguments.js';
import type { Tensor } from '../tensor/index.js';
import { withRecorder } from '../tensor/recorder.js';
import { canJoin, checkResultRows, computed, joinRows, mapRows, retain, rowsOfArguments, splitRows } from './rows.js';
import { checkLimit, defaultMaxQueue, Scheduler } from './scheduler.js';
import type { QueueStats } from './scheduler.js';
import { flatten, unflatten } from './tree.js';
import type { Tree } from './tree.js';

export interface BatchedOptions {
  /** The most rows in one run. A call with more runs in parts. The default is 32. */
  maxBatch?: number;
  /** The most calls that wait or run. Further ones fail with a `QueueFullError`. The default is 1024. */
  maxQueue?: number;
}

export interface Batched<Args extends unknown[], Result> {
  (...args: Args): Promise<Awaited<Result>>;
  (...args: [...Args, options: { signal: AbortSignal | undefined }]): Promise<Awaited<Result>>;
  stats(): QueueStats;
}

/** A call's rows from `start`, or as many of them as fit in a batch. */
interface Part {
  readonly self: unknown;
  readonly args: Tree;
  readonly start: number;
  readonly rows: number;
}

const op = 'batched';

/** Cutting up a call and joining its results then hold the event loop only briefly. */
const maxParts = 4096;

/** Takes a last argument that is exactly `{ signal }` off the list. */
function takeSignal(args: unknown[]): AbortSignal | undefined {
  const last = args.at(-1);
  if (typeof last !== 'object' || last === null || types.isProxy(last) || !Object.hasOwn(last, 'signal'))
    return undefined;
  if (Reflect.ownKeys(last).length > 1) return undefined;
  const { signal } = args.pop() as { signal: unknown };
  if (signal === undefined || signal instanceof AbortSignal) return signal;
  throw new TypeError(`${op}: signal must be an AbortSignal, not ${describeValue(signal)}`);
}

// oxlint-disable-next-line require-yield
function* cutOut(part: Part): Steps<Part> {
  const { args, start, rows } = part;
  const cut = (whole: Tensor): Tensor => (whole.shape[0] === rows ? whole : whole.slice(0, start, start + rows));
  return { ...part, args: mapRows(args, cut) };
}

async function runJoined(fn: (...args: never[]) => unknown, parts: readonly Part[]): Promise<Tree[]> {
  const args = joinRows(parts.map((part) => part.args));
  const returned: unknown = Reflect.apply(fn, parts[0].self, unflatten(args) as unknown[]);
  // Awaiting a plain result would let other work into the queue before the copies of its rows.
  const result = flatten(`${op}: the results`, types.isPromise(returned) ? await returned : returned);
  checkResultRows(result, rowsOfArguments(args));
  const counts = parts.map(({ rows }) => rows);
  const shares = splitRows(result, counts);
  await computed(result);
  return shares;
}

/**
 * Returns an async function that joins concurrent calls of `fn` along dimension 0, and hands each call its rows. `fn`
 * must compute each row of its results from the same row of its tensor arguments.
 */
export function batched<Args extends unknown[], Result>(
  fn: (...args: Args) => Result,
  options?: BatchedOptions,
): Batched<Args, Result> {
  checkArity(op, arguments, 2);
  if (typeof fn !== 'function') throw new TypeError(`${op}: expected a function, not ${describeValue(fn)}`);
  const { maxBatch = 32, maxQueue = defaultMaxQueue } = checkOptions(op, options, ['maxBatch', 'maxQueue']);
  const scheduler = new Scheduler<Part, Part, Tree>({
    op,
    capacity: checkLimit(op, 'maxBatch', maxBatch),
    maxQueue: checkLimit(op, 'maxQueue', maxQueue),
    prepare: cutOut,
    sizeOf: ({ rows }) => rows,
    joins: (first, part) => first.self === part.self && canJoin(first.args, part.args),
    run: (parts) => runJoined(fn, parts),
  });

  async function call(this: unknown, ...passed: unknown[]): Promise<unknown> {
    const signal = takeSignal(passed);
    const args = mapRows(flatten(`${op}: the arguments`, passed), retain);
    const total = rowsOfArguments(args);
    const step = Math.min(maxBatch, total || 1);
    if (total > step * maxParts) {
      throw new RangeError(
        `${op}: a call of ${total} rows is over the limit of ${maxParts} times maxBatch, ${maxBatch}`,
      );
    }
    const parts = range(Math.ceil(total / step) || 1).map((index) => {
      const start = index * step;
      return { self: this, args, start, rows: Math.min(step, total - start) };
    });
    const shares = await scheduler.submit(parts, signal);
    if (!shares.every((share) => canJoin(shares[0], share))) {
      throw new RangeError(`${op}: a call of ${total} rows ran in parts, and their results differ in more than rows`);
    }
    return unflatten(withRecorder(null, () => joinRows(shares)));
  }
  function stats(): QueueStats {
    checkArity('stats', arguments, 0);
    return scheduler.stats();
  }
  return Object.assign(call as (...args: unknown[]) => Promise<Awaited<Result>>, { stats });
}
