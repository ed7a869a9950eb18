// How each row of a step gets its token. The draw itself runs on the model's device, where the logits stay.
import { createHash } from 'node:crypto';
import { drawFailures, drawSettings, drawTokens, logitEdits } from '../../tensor/decoding.js';
import { tensor } from '../../tensor/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { LogitEdits } from './logit-edits.js';

export interface Sampling {
  /** 0 takes the likeliest token. */
  readonly temperature: number;
  /** `Infinity` keeps all. */
  readonly topK: number;
  readonly topP: number;
  /** The least probability that is kept, as a share of the largest. */
  readonly minP: number;
  /** The least probability that is kept. */
  readonly epsilonCutoff: number;
  /** The same, but lower where the entropy is high. */
  readonly etaCutoff: number;
}

export const greedy: Sampling = { temperature: 0, topK: Infinity, topP: 1, minP: 0, epsilonCutoff: 0, etaCutoff: 0 };

export interface RowDraw {
  readonly sampling: Sampling;
  /** From 0 up to 1. */
  readonly draw: number;
  readonly edits?: LogitEdits;
}

export const greedyDraw: RowDraw = { sampling: greedy, draw: 0 };

export interface RankedToken {
  id: number;
  /** The logarithm of its probability by the model alone, before any penalty, temperature or cut. */
  logprob: number;
}

export interface ScoredToken extends RankedToken {
  /** The likeliest tokens at its place, best first. */
  top: RankedToken[];
}

/** The draw for one token of a stream. It depends on nothing else, so streams cannot disturb it. */
export function uniformDraw(seed: number, index: number): number {
  return createHash('sha256').update(`${seed} ${index}`).digest().readUIntBE(0, 6) / 2 ** 48;
}

/** For what a row gives in place of a token. */
export function drawFailure(op: string, token: number): RangeError {
  const isRuledOut = token === drawFailures.ruledOut;
  return new RangeError(
    `${op}: ${isRuledOut ? 'the settings rule out every token' : 'the logits of the model are not finite'}`,
  );
}

export function settingsOf(rows: readonly RowDraw[], device: Device): Tensor {
  const table = new Float64Array(rows.length * drawSettings.length);
  let [at, masks, endEdit] = [0, 0, 0];
  for (const { sampling, draw, edits } of rows) {
    const { temperature, topK, topP, minP, epsilonCutoff, etaCutoff } = sampling;
    const [mask, firstEdit] = [edits?.mask === undefined ? -1 : masks++, endEdit];
    endEdit += edits?.count ?? 0;
    const row = { temperature, topK, topP, minP, epsilonCutoff, etaCutoff, draw, mask, firstEdit, endEdit };
    for (const name of drawSettings) table[at++] = row[name];
  }
  return tensor(table, { shape: [rows.length, drawSettings.length], device });
}

/** A token for each row, after its edits, and then zeros up to `length`. */
export function drawEdited(logits: Tensor, rows: readonly RowDraw[], length: number): Tensor {
  const { device } = logits;
  const all = rows.flatMap(({ edits }) => edits ?? []);
  const [given, words] = [all.flatMap(({ mask }) => (mask ? [mask] : [])), Math.ceil(logits.size(1) / 32)];
  // Neither may be empty.
  const table = new Float64Array(all.reduce((sum, { count }) => sum + count, 1) * logitEdits.length);
  const masks = new Int32Array(Math.max(given.length, 1) * words);
  all.reduce((at, edits) => edits.writeTo(table, at), 0);
  given.forEach((mask, at) => masks.set(mask.subarray(0, words), at * words));
  return drawTokens(
    logits,
    length,
    settingsOf(rows, device),
    tensor(table, { shape: [table.length / logitEdits.length, logitEdits.length], device }),
    tensor(masks, { shape: [masks.length / words, words], device }),
  );
}

/** The logprobs of each row's token, and of its `count` likeliest. */
export async function scoreTokens(logits: Tensor, tokens: Tensor, count: number): Promise<ScoredToken[]> {
  const [rows, vocabularySize] = logits.shape;
  const logprobs = logits.float().logSoftmax(1);
  const drawn = tokens.narrow(0, 0, rows).clamp({ min: 0 });
  const width = Math.min(Math.max(count, 1), vocabularySize);
  const { values, indices } = logprobs.topk(width);
  const [ids, own, topIds, topValues] = await Promise.all([
    drawn.data('int32'),
    logprobs.gather(1, drawn.to('int64').unsqueeze(1)).data('float32'),
    indices.data('int32'),
    values.data('float32'),
  ]);
  return Array.from(ids, (id, row) => ({
    id,
    logprob: own[row],
    top: Array.from({ length: width }, (_, at) => ({
      id: topIds[row * width + at],
      logprob: topValues[row * width + at],
    })),
  }));
}
