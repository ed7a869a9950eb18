import { opaque } from './composite.js';

/**
 * The columns of a row's settings. A temperature of 0 takes the first of the largest logits. `draw` is from 0 up to 1,
 * and picks among the tokens that the cuts keep, in the order of their ids. `mask` is a row of the masks, or -1.
 */
export const drawSettings = [
  'temperature',
  'topK',
  'topP',
  'minP',
  'epsilonCutoff',
  'etaCutoff',
  'draw',
  'mask',
  'firstEdit',
  'endEdit',
] as const;

/**
 * The columns of an edit. The token's logit gets `before` added, is made less likely by `factor`, and gets `after`
 * added. With a factor of 0 it becomes `after`. A row has at most one edit for a token.
 */
export const logitEdits = ['token', 'before', 'factor', 'after'] as const;

/** What a row gives in place of a token. */
export const drawFailures = { notFinite: -1, ruledOut: -2 } as const;

/** The CPU keeps the largest of each run of so many weights, and skips the runs that lie under a cut. */
export const drawRunLength = 64;

/**
 * Operands: float32 logits of [rows, tokens], their float64 settings, and perhaps float64 edits and int32 masks, which
 * have a bit for each token that is allowed. Sizes: the result's length. It has zeros after the rows' tokens.
 */
export const drawTokens = opaque('drawTokens', (_, __, [length]) => ({ shape: [length], dtype: 'int32' }));
