// Texts that are longer than the model go through it in windows that overlap.
import { setImmediate } from 'node:timers/promises';
import type { Encoding } from '../../io/tokenizer/template.js';
import type { TokenizerInput } from '../../io/tokenizer/tokenizer.js';
import { checkFinite } from '../runner.js';
import type { TextModel, TextResult } from './token-runner.js';

export interface WindowResult {
  readonly values: Float32Array;
  readonly encoding: Required<Encoding>;
}

/** How many tokens a window shares with the one before, unless the caller says otherwise. */
function usualStride(room: number): number {
  return Math.min(128, Math.floor(room / 2));
}

/** Reading results gives the event loop a turn after about so many numbers. */
const valuesPerTurn = 1 << 14;

/** Goes through the results of a call, which may be many, and leaves the event loop free. */
export async function* inTurns(
  op: string,
  results: readonly TextResult[],
  signal?: AbortSignal,
): AsyncGenerator<TextResult> {
  let sinceTurn = 0;
  for (const result of results) {
    if (sinceTurn >= valuesPerTurn) {
      await setImmediate();
      signal?.throwIfAborted();
      sinceTurn = 0;
    }
    sinceTurn += checkFinite(op, 'the text', result.values).length;
    yield result;
  }
}

/** The result of each window, in order. Of a pair, each window has the whole first text. */
export async function runWindows(
  op: string,
  { tokenizer, runner }: TextModel,
  input: TokenizerInput,
  { stride, signal }: { readonly stride?: number; readonly signal?: AbortSignal },
): Promise<AsyncIterable<WindowResult>> {
  const results = await runner.run(async (left) => {
    const windows = await tokenizer.windowsFor(op, input, { stride }, left, usualStride);
    return windows.filter(({ sequenceIds }) => sequenceIds.includes(typeof input === 'string' ? 0 : 1));
  }, signal);
  return inTurns(op, results, signal) as AsyncIterable<WindowResult>;
}
