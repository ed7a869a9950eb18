// Whisper writes a stretch of speech as its start, its text and its end. A time is a token, which counts the encoder's
// positions from the start of the window.
import { logSumExp } from '../decoders/beam-search.js';
import type { BeamHooks } from '../decoders/beam-search.js';

export interface TimestampSettings {
  /** The token that asks for none. All tokens after it are times. */
  readonly noTimestamps: number;
  /** All tokens before it are text. */
  readonly endToken: number;
  /** The latest time of a window's first start. */
  readonly latestFirst: number;
}

/** Times come in pairs and never go back, and one is taken if they are together likelier than any other token. */
export function timestampRule(settings: TimestampSettings, promptLength: number): BeamHooks['refine'] {
  const { noTimestamps, endToken, latestFirst } = settings;
  const zero = noTimestamps + 1;
  return (scores, history) => {
    const written = history.slice(promptLength);
    const ban = (start: number, end?: number): unknown => scores.fill(-Infinity, start, end);
    const [isAfterTime, isAfterText] = [(written.at(-1) ?? 0) >= zero, (written.at(-2) ?? zero) < zero];
    ban(noTimestamps, zero);
    if (isAfterTime && isAfterText) ban(0, endToken);
    else if (isAfterTime) ban(zero);
    const latest = written.findLast((token) => token >= zero);
    // Only a start may have the time of the end before it.
    if (latest !== undefined) ban(zero, isAfterTime && isAfterText ? latest : latest + 1);
    if (written.length === 0) {
      ban(0, zero);
      ban(zero + latestFirst + 1);
    }
    const anyTime = logSumExp(scores.subarray(zero));
    let other = 0;
    while (other < zero && scores[other] < anyTime) other++;
    if (other === zero) ban(0, zero);
  };
}

export interface Stretch {
  readonly tokens: readonly number[];
  readonly start: number;
  /** Absent if the model gave none. */
  readonly end: number | undefined;
}

/**
 * The stretches of a window, and the position at which the next window starts if that is not this one's end. What comes
 * after the last pair of times has been cut off by the window, and is left for the next. `zero` is the first time's token.
 */
export function splitWindow(tokens: readonly number[], zero: number): { stretches: Stretch[]; next?: number } {
  const isTime = (at: number): boolean => tokens[at] >= zero;
  const cuts = [...tokens.keys()].filter((at) => isTime(at - 1) && isTime(at));
  const isComplete = cuts.length === 0 || (isTime(tokens.length - 1) && !isTime(tokens.length - 2));
  if (isComplete) cuts.push(tokens.length);
  const stretches = cuts.map((cut, at) => {
    const own = tokens.slice(cuts[at - 1] ?? 0, cut);
    const times = own.flatMap((token) => (token >= zero ? [token - zero] : []));
    return { tokens: own.filter((token) => token < zero), start: times.at(0) ?? 0, end: times.slice(1).at(-1) };
  });
  // A window that gets nowhere would come again for ever.
  return { stretches, next: isComplete ? undefined : tokens[cuts[cuts.length - 1] - 1] - zero || undefined };
}
