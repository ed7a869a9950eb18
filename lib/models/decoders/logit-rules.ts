// transformers' logits processors, which change a step's logits by the tokens so far.

/** Added to the logit of the last of `ids`, where the text ends in the others. */
export interface SequenceBias {
  readonly ids: readonly number[];
  readonly bias: number;
}

export interface LogitSettings {
  readonly biases: readonly SequenceBias[];
  readonly repetitionPenalty: number;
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

/** Changes `logits` in place. `history` has the prompt and the tokens since. */
export type LogitRule = (logits: Float32Array, history: readonly number[]) => void;

/** Whether `length` tokens of `ids` from `start` are the last of `history`. */
function endsWith(history: readonly number[], ids: readonly number[], start: number, length: number): boolean {
  for (let at = 0; at < length; at++) if (ids[start + at] !== history[history.length - length + at]) return false;
  return true;
}

function addBiases(biases: readonly SequenceBias[]): LogitRule {
  return (logits, history) => {
    for (const { ids, bias } of biases)
      if (endsWith(history, ids, 0, ids.length - 1)) logits[ids[ids.length - 1]] += bias;
  };
}

function penalizeRepeats(penalty: number): LogitRule {
  const factor = Math.fround(penalty);
  return (logits, history) => {
    for (const id of new Set(history)) logits[id] = logits[id] < 0 ? logits[id] * factor : logits[id] / factor;
  };
}

function banRepeats(size: number): LogitRule {
  return (logits, history) => {
    for (let start = 0; start + size <= history.length; start++) {
      if (endsWith(history, history, start, size - 1)) logits[history[start + size - 1]] = -Infinity;
    }
  };
}

function ban(ids: readonly number[], belowLength: number): LogitRule {
  return (logits, history) => {
    if (history.length < belowLength) for (const id of ids) logits[id] = -Infinity;
  };
}

function force(ids: readonly number[], atLength: number): LogitRule {
  return (logits, history) => {
    if (history.length !== atLength) return;
    logits.fill(-Infinity);
    for (const id of ids) logits[id] = 0;
  };
}

/** Those that can have an effect on a call that adds up to `count` tokens. */
export function logitRules(settings: LogitSettings, promptLength: number, count: number): LogitRule[] {
  const { biases, repetitionPenalty, noRepeatNgramSize, minTokens, forcedStart, forcedEnd } = settings;
  const { suppressTokens, beginSuppressTokens } = settings;
  const minLength = minTokens === undefined ? settings.minLength : promptLength + minTokens;
  const startIsForced = forcedStart.length > 0 && promptLength === 1;
  return [
    biases.length > 0 && addBiases(biases),
    repetitionPenalty !== 1 && penalizeRepeats(repetitionPenalty),
    noRepeatNgramSize > 0 && banRepeats(noRepeatNgramSize),
    minLength > promptLength && ban(settings.endTokens, minLength),
    beginSuppressTokens.length > 0 && ban(beginSuppressTokens, promptLength + (startIsForced ? 2 : 1)),
    startIsForced && force(forcedStart, 1),
    forcedEnd.length > 0 && force(forcedEnd, promptLength + count - 1),
    suppressTokens.length > 0 && ban(suppressTokens, Infinity),
  ].filter((rule) => rule !== false);
}
