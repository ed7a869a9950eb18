// Batches of sequences in each of flexAttention's layouts, variants of attention, and a plain reference for them.
import { cat, flexAttention, stack, tensor, where } from '../../lib/index.js';
import type { Device, DType, FlexAttentionOptions, Tensor } from '../../lib/index.js';
import { range } from '../../lib/support/collections.js';
import { noise } from './numbers.js';

/** Each is [positions, heads, features]. */
export interface Sequence {
  readonly query: Tensor;
  readonly key: Tensor;
  readonly value: Tensor;
}

export function sequencesOf(
  lengths: readonly (readonly [queries: number, keys: number])[],
  { heads = 4, keyHeads = 2, features = 5, valueFeatures = 7, dtype = 'float32' as DType } = {},
): Sequence[] {
  return lengths.map(([queries, keys], at) => ({
    query: noise([queries, heads, features], 3 * at).mul(2),
    key: noise([keys, keyHeads, features], 3 * at + 1, dtype),
    value: noise([keys, keyHeads, valueFeatures], 3 * at + 2, dtype),
  }));
}

/** The operands, and then the lists of the layout. */
export interface Batch {
  readonly tensors: Tensor[];
  /** Gives [tokens, heads, features]. */
  attend(tensors: readonly Tensor[], options: FlexAttentionOptions): Tensor;
}

const joined = (sequences: readonly Sequence[], name: keyof Sequence) => cat(sequences.map((each) => each[name]));

function endsOf(sequences: readonly Sequence[], name: keyof Sequence, dtype: DType) {
  let end = 0;
  return tensor(
    sequences.map((each) => (end += each[name].size(0))),
    { dtype },
  );
}

/** The sequences have equal lengths. */
export function dense(sequences: readonly Sequence[]): Batch {
  return {
    tensors: (['query', 'key', 'value'] as const).map((name) =>
      stack(sequences.map((each) => each[name].transpose(0, 1))),
    ),
    attend: ([query, key, value], options) =>
      flexAttention(query, key, value, { enableGqa: true, ...options })
        .transpose(1, 2)
        .flatten(0, 1),
  };
}

export function ragged(sequences: readonly Sequence[]): Batch {
  const operands = (['query', 'key', 'value'] as const).map((name) => joined(sequences, name));
  return {
    tensors: [...operands, endsOf(sequences, 'query', 'int32'), endsOf(sequences, 'key', 'int64')],
    attend: ([query, key, value, queryEnds, keyEnds], options) =>
      flexAttention(query, key, value, { enableGqa: true, queryEnds, keyEnds, ...options }),
  };
}

/** The blocks lie in reverse order. Unused slots hold NaN, and unused entries of the table -1. */
export function paged(sequences: readonly Sequence[], size = 16): Batch {
  const counts = sequences.map(({ key }) => Math.ceil(key.size(0) / size));
  const poolOf = (name: 'key' | 'value') =>
    cat(
      sequences.map((each, at) =>
        each[name].pad([0, 0, 0, 0, 0, counts[at] * size - each[name].size(0)], { value: NaN }),
      ),
    )
      .unflatten(0, [-1, size])
      .flip([0]);
  let next = counts.reduce((sum, count) => sum + count);
  const table = counts.map((count) => range(Math.max(...counts) + 1).map((at) => (at < count ? --next : -1)));
  const lists = [sequences.map(({ key }) => key.size(0)), table].map((list) => tensor(list, { dtype: 'int32' }));
  return {
    tensors: [
      joined(sequences, 'query'),
      poolOf('key'),
      poolOf('value'),
      endsOf(sequences, 'query', 'int32'),
      ...lists,
    ],
    attend: ([query, key, value, queryEnds, keyLengths, blockTable], options) =>
      flexAttention(query, key, value, { enableGqa: true, queryEnds, keyLengths, blockTable, ...options }),
  };
}

export const run = (batch: Batch, options: FlexAttentionOptions = {}) => batch.attend(batch.tensors, options);

export interface Variant extends FlexAttentionOptions {
  /** The same as `scoreMod` and `maskMod`, on numbers. */
  score?: (score: number, batch: number, head: number, query: number, key: number) => number;
  sees?: (batch: number, head: number, query: number, key: number) => boolean;
}

export function optionsOf({ score: _score, sees: _sees, ...options }: Variant): FlexAttentionOptions {
  return options;
}

/** For at most 4 sequences of 4 heads and 300 positions. */
export function variantsOn(device: Device): Record<string, Variant> {
  const slopes = [0.5, 0.25, 0.01, 0.002];
  const documents = range(300).map((at) => Math.floor(at ** 2 / 9000));
  const biases = noise([9, 4], 9);
  const [slopeTable, documentTable, biasTable] = [tensor(slopes), tensor(documents, { dtype: 'uint8' }), biases].map(
    (each) => each.to(device),
  );
  const biasValues = biases.dataSync();
  const at = (table: Tensor, index: Tensor) => table.indexSelect(0, index).squeeze(0);
  return {
    plain: { scale: 0.7 },
    causal: { isCausal: 'lowerRight' },
    'a causal window': { isCausal: 'lowerRight', window: 37 },
    'a window on both sides': { window: [130, 3] },
    ALiBi: {
      isCausal: 'lowerRight',
      scoreMod: (score, _, head, query, key) => score.add(at(slopeTable.neg(), head).mul(query.sub(key))),
      score: (score, _, head, query, key) => score - slopes[head] * (query - key),
    },
    'a soft cap, and documents': {
      scoreMod: (score, batch) => score.div(2).tanh().mul(batch.add(2)),
      score: (score, batch) => Math.tanh(score / 2) * (batch + 2),
      maskMod: (_, __, query, key) => at(documentTable, query).eq(at(documentTable, key)),
      sees: (_, __, query, key) => documents[query] === documents[key],
    },
    // The table has no entry for a key that is hidden.
    'a table of distances, and a mask for each head': {
      isCausal: 'lowerRight',
      scoreMod: (score, _, head, query, key) =>
        score.add(
          at(at(biasTable.transpose(0, 1), head), query.sub(key)).add(biasTable.index([key.sub(query).sub(1), head])),
        ),
      score: (score, _, head, query, key) =>
        score + biasValues[4 * (query - key) + head] + biasValues[4 * (8 + key - query) + head],
      maskMod: (_, head, query, key) => query.sub(key).lt(head.mul(3)).logicalAnd(key.remainder(5).ne(0)),
      sees: (_, head, query, key) => query - key < 3 * head && key % 5 !== 0,
    },
    'scores that are replaced': {
      scoreMod: (_, __, ___, query, key) => where(key.gt(query), -Infinity, key.div(50)),
      score: (_, __, ___, query, key) => (key > query ? -Infinity : key / 50),
    },
  };
}

/** In float64, as [tokens, heads, features]. */
export function reference(
  sequences: readonly Sequence[],
  { isCausal = false, window = Infinity, scale, ...variant }: Variant,
): number[] {
  const [before, after] = typeof window === 'number' ? [window - 1, window - 1] : window;
  return sequences.flatMap(({ query, key, value }, batch) => {
    const [[queries, heads, features], [keys, keyHeads, width]] = [query.shape, value.shape];
    const [q, k, v] = [query, key, value].map((operand) => operand.dataSync('float64'));
    return range(queries * heads).flatMap((row) => {
      const [head, position] = [
        row % heads,
        Math.floor(row / heads) + (isCausal === 'lowerRight' ? keys - queries : 0),
      ];
      const rowOf = (at: number) => at * keyHeads + Math.floor(head / (heads / keyHeads));
      const scores = range(keys).map((at) => {
        const isNear = at >= position - before && at <= position + (isCausal === false ? after : 0);
        if (!isNear || variant.sees?.(batch, head, position, at) === false) return -Infinity;
        let dot = 0;
        for (let i = 0; i < features; i++) dot += q[row * features + i] * k[rowOf(at) * features + i];
        dot *= scale ?? features ** -0.5;
        return variant.score?.(dot, batch, head, position, at) ?? dot;
      });
      const peak = Math.max(...scores);
      const weights = scores.map((score) => (peak === -Infinity ? 0 : Math.exp(score - peak)));
      const total = weights.reduce((sum, weight) => sum + weight, 0) || 1;
      return range(width).map(
        (i) => weights.reduce((sum, weight, at) => sum + weight * v[rowOf(at) * width + i], 0) / total,
      );
    });
  });
}
