// transformers' logits processors and OpenAI's penalties, which change a step's logits by the tokens so far.
import type { LogitEdits } from './logit-edits.js';

/** Added to the logit of the last of `ids`, where the text ends in the others. */
export interface SequenceBias {
  readonly ids: readonly number[];
  readonly bias: number;
}

export interface LogitSettings {
  readonly biases: readonly SequenceBias[];
  readonly repetitionPenalty: number;
  readonly presencePenalty: number;
  readonly frequencyPenalty: number;
  readonly noRepeatNgramSize: number;
  readonly endTokens: readonly number[];
  readonly minTokens: number | undefined;
  /** With the prompt. It counts only where there is no `minTokens`. */
  readonly minLength: number;
  /** What must follow a prompt of one token. */
  readonly forcedStart: readonly number[];
  /** What the last token that is allowed must be. */
  readonly forcedEnd: readonly number[];
  readonly suppressTokens: readonly number[];
  readonly beginSuppressTokens: readonly number[];
}

/** `history` has the prompt and the tokens since. */
export type LogitRule = (edits: LogitEdits, history: readonly number[]) => void;

/** Whether `length` tokens of `ids` from `start` are the last of `history`. */
function endsWith(history: readonly number[], ids: readonly number[], start: number, length: number): boolean {
  for (let at = 0; at < length; at++) if (ids[start + at] !== history[history.length - length + at]) return false;
  return true;
}

function addBiases(biases: readonly SequenceBias[]): LogitRule {
  return (edits, history) => {
    for (const { ids, bias } of biases)
      if (endsWith(history, ids, 0, ids.length - 1)) edits.bias(ids[ids.length - 1], bias);
  };
}

function penalizeRepeats(penalty: number): LogitRule {
  return (edits, history) => {
    for (const id of history) edits.penalize(id, penalty);
  };
}

/** The prompt does not count. */
function penalizeUses({ presencePenalty, frequencyPenalty }: LogitSettings, promptLength: number): LogitRule {
  return (edits, history) => {
    const written = history.slice(promptLength);
    for (const id of written) edits.add(id, -frequencyPenalty);
    for (const id of new Set(written)) edits.add(id, -presencePenalty);
  };
}

function banRepeats(size: number): LogitRule {
  return (edits, history) => {
    for (let start = 0; start + size <= history.length; start++) {
      if (endsWith(history, history, start, size - 1)) edits.ban(history[start + size - 1]);
    }
  };
}

function ban(ids: readonly number[], belowLength: number): LogitRule {
  return (edits, history) => {
    if (history.length < belowLength) for (const id of ids) edits.ban(id);
  };
}

function force(ids: readonly number[], atLength: number): LogitRule {
  return (edits, history) => {
    if (history.length === atLength) edits.force(ids);
  };
}

/** Those that can have an effect on a call that adds up to `count` tokens. */
export function logitRules(settings: LogitSettings, promptLength: number, count: number): LogitRule[] {
  const { biases, repetitionPenalty, noRepeatNgramSize, minTokens, forcedStart, forcedEnd } = settings;
  const { presencePenalty, frequencyPenalty, suppressTokens, beginSuppressTokens } = settings;
  const minLength = minTokens === undefined ? settings.minLength : promptLength + minTokens;
  const startIsForced = forcedStart.length > 0 && promptLength === 1;
  return [
    biases.length > 0 && addBiases(biases),
    repetitionPenalty !== 1 && penalizeRepeats(repetitionPenalty),
    (presencePenalty !== 0 || frequencyPenalty !== 0) && penalizeUses(settings, promptLength),
    noRepeatNgramSize > 0 && banRepeats(noRepeatNgramSize),
    minLength > promptLength && ban(settings.endTokens, minLength),
    beginSuppressTokens.length > 0 && ban(beginSuppressTokens, promptLength + (startIsForced ? 2 : 1)),
    startIsForced && force(forcedStart, 1),
    forcedEnd.length > 0 && force(forcedEnd, promptLength + count - 1),
    suppressTokens.length > 0 && ban(suppressTokens, Infinity),
  ].filter((rule) => rule !== false);
}
