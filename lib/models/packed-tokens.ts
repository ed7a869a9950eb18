// A batch of texts laid end to end. Nothing is padding, so texts of any lengths share a run at no cost.
import type { Encoding } from '../io/tokenizer/template.js';
import { tensor } from '../tensor/index.js';
import type { Device, Tensor } from '../tensor/index.js';

/** All but `isToken` are int32. */
export interface PackedTokens {
  /** [tokens] */
  readonly ids: Tensor;
  readonly typeIds: Tensor;
  /** Each token's position in its own text. It is -1 for the model's `padId`, which is not counted. */
  readonly positions: Tensor;
  /** [texts]: where each text ends. */
  readonly ends: Tensor;
  /** [texts, longest]: where each text's tokens are, and after them its first again. For pooling. */
  readonly places: Tensor;
  /** Bool, [texts, longest]: false for those repeats. */
  readonly isToken: Tensor;
}

/** Each encoding has a token. */
export function pack(encodings: readonly Encoding[], device: Device, padId?: number): PackedTokens {
  const tokens = encodings.reduce((sum, { ids }) => sum + ids.length, 0);
  const longest = encodings.reduce((most, { ids }) => Math.max(most, ids.length), 0);
  const [ids, typeIds, positions] = [new Int32Array(tokens), new Int32Array(tokens), new Int32Array(tokens)];
  const ends = new Int32Array(encodings.length);
  const shape = [encodings.length, longest];
  const [places, isToken] = [new Int32Array(shape[0] * longest), new Uint8Array(shape[0] * longest)];
  let start = 0;
  encodings.forEach((encoding, text) => {
    const { length } = encoding.ids;
    const row = text * longest;
    ids.set(encoding.ids, start);
    typeIds.set(encoding.typeIds, start);
    for (let at = 0, counted = 0; at < length; at++) {
      positions[start + at] = encoding.ids[at] === padId ? -1 : counted++;
      places[row + at] = start + at;
    }
    places.fill(start, row + length, row + longest);
    isToken.fill(1, row, row + length);
    ends[text] = start += length;
  });
  return {
    ids: tensor(ids, { device }),
    typeIds: tensor(typeIds, { device }),
    positions: tensor(positions, { device }),
    ends: tensor(ends, { device }),
    places: tensor(places, { shape, device }),
    isToken: tensor(isToken, { shape, device, dtype: 'bool' }),
  };
}
