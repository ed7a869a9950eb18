import { sameItems } from '../../support/collections.js';
import { describeValue } from '../../support/describe.js';
import { checkTensor } from '../../tensor/apply.js';
import type { Tensor } from '../../tensor/index.js';

const op = 'forward';

/** Broadcasting would take some wrong shapes silently, and others would fail far from their cause. */
export function checkTokens(ids: Tensor, mask: Tensor, typeIds: Tensor | undefined, positions: number): void {
  const { shape } = checkTensor(op, ids);
  if (shape.length !== 2) throw new RangeError(`${op}: the ids must be [batch, length], not [${shape.join(', ')}]`);
  if (shape[1] < 1 || shape[1] > positions) {
    throw new RangeError(`${op}: the model takes from 1 to ${positions} tokens, not ${shape[1]}`);
  }
  const checkLikeIds = (name: string, other: Tensor): void => {
    if (sameItems(checkTensor(op, other).shape, shape)) return;
    throw new RangeError(`${op}: ${name} must be [${shape.join(', ')}] like the ids, not [${other.shape.join(', ')}]`);
  };
  checkLikeIds('the mask', mask);
  if (typeIds !== undefined) checkLikeIds('the token types', typeIds);
}

export function checkString(method: string, name: string, text: string): string {
  if (typeof text === 'string') return text;
  throw new TypeError(`${method}: ${name} must be a string, not ${describeValue(text)}`);
}

/** Returns a copy, which the caller cannot change while the call waits. */
export function checkTexts(method: string, texts: readonly string[], noun = 'text'): string[] {
  if (!Array.isArray(texts))
    throw new TypeError(`${method}: expected an array of strings, not ${describeValue(texts)}`);
  return Array.from(texts, (text: unknown, index) => {
    if (typeof text === 'string') return text;
    throw new TypeError(`${method}: ${noun} ${index} is ${describeValue(text)}, not a string`);
  });
}
