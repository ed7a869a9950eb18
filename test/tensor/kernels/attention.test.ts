// The sizes cross a block of keys (256) and a tile of rows (4 or 6).
import assert from 'node:assert/strict';
import { arange, scaledDotProductAttention, where } from '../../../lib/index.js';
import type { AttentionOptions, Tensor } from '../../../lib/index.js';
import { range } from '../../../lib/support/collections.js';
import { assertClose, columnMajor, noise, spacedOut } from '../numbers.js';

type Operands = readonly [query: Tensor, key: Tensor, value: Tensor];

function reference([query, key, value]: Operands, { attnMask, isCausal = false, scale }: AttentionOptions): number[] {
  const [batches, heads, queries, features] = query.shape;
  const [, sharedHeads, keys, valueFeatures] = value.shape;
  const [q, k, v] = [query, key, value].map((operand) => operand.dataSync('float64'));
  const mask = attnMask?.expand([batches, heads, queries, keys]).dataSync('float64');
  const biasAt = (at: number): number => (attnMask?.dtype === 'bool' ? Math.log(mask?.[at] ?? 1) : (mask?.[at] ?? 0));

  return range(batches * heads * queries).flatMap((row) => {
    const firstKey = Math.floor(row / queries / (heads / sharedHeads)) * keys;
    const lastSeen = isCausal === false ? keys : (row % queries) + (isCausal === true ? 0 : keys - queries);
    const scores = range(keys).map((at) => {
      let dot = 0;
      for (let i = 0; i < features; i++) dot += q[row * features + i] * k[(firstKey + at) * features + i];
      return at > lastSeen ? -Infinity : dot * (scale ?? features ** -0.5) + biasAt(row * keys + at);
    });
    const peak = Math.max(...scores);
    const weights = scores.map((score) => (peak === -Infinity ? 0 : Math.exp(score - peak)));
    const total = weights.reduce((sum, weight) => sum + weight) || 1;
    return range(valueFeatures).map(
      (i) => weights.reduce((sum, weight, at) => sum + weight * v[(firstKey + at) * valueFeatures + i], 0) / total,
    );
  });
}

function check(operands: Operands, options: AttentionOptions = {}): void {
  const what = `attention of ${operands.map(({ shape }) => `[${shape.join()}]`).join(', ')}`;
  assertClose(scaledDotProductAttention(...operands, options), reference(operands, options), 3e-6, what);
}

function operandsOf(queries: number, keys: number, features = 5, valueFeatures = features): Operands {
  return [noise([2, 2, queries, features], 1), noise([2, 2, keys, features], 2), noise([2, 2, keys, valueFeatures], 3)];
}

describe('the attention kernel', () => {
  it('has every tail of queries', () => {
    for (const queries of [...range(50, 1), 97]) check(operandsOf(queries, 7));
  });

  it('joins blocks of keys', () => {
    for (const keys of [1, 255, 256, 257, 513, 777]) check(operandsOf(19, keys), { scale: 3 });
  });

  it('takes any number of features, also more than it has room for', () => {
    for (const features of [1, 3, 7, 17, 33, 65, 1024, 1025]) {
      check(operandsOf(3, 9, features, 3));
      check(operandsOf(3, 9, 3, features));
    }
  });

  it('takes heads that are slices of a wide projection, also longer ones than it has room to copy', () => {
    const sliced = (heads: number, length: number, features: number, seed: number) =>
      noise([2, length, heads, features], seed).transpose(1, 2);
    for (const isCausal of [false, 'lowerRight'] as const)
      check([sliced(8, 150, 9, 1), sliced(4, 270, 9, 2), sliced(4, 270, 6, 3)], { isCausal, enableGqa: true });
    check([sliced(2, 100, 3, 1), sliced(2, 300, 3, 2), sliced(2, 300, 900, 3)]);
  });

  it('is causal across blocks, from either corner', () => {
    for (const [queries, keys] of [
      [1, 257],
      [50, 300],
      [270, 270],
      [310, 53],
    ]) {
      for (const isCausal of [true, 'lowerRight'] as const) check(operandsOf(queries, keys, 3), { isCausal });
    }
  });

  it('takes masks of every layout', () => {
    for (const shape of [
      [2, 1, 1, 300],
      [2, 2, 51, 300],
      [51, 1],
    ]) {
      const bias = noise(shape, 4);
      for (const attnMask of [bias, columnMajor(bias), bias.gt(0), columnMajor(bias.gt(0))]) {
        check(operandsOf(51, 300, 3), { attnMask });
      }
    }
    check(operandsOf(51, 300, 3), { attnMask: noise([51, 300], 4).gt(0), isCausal: 'lowerRight' });
  });

  it('recovers from blocks in which a query sees no key', () => {
    const position = arange(600);
    for (const seen of [position.ge(520), position.lt(3), position.eq(300), position.lt(0)]) {
      check(operandsOf(5, 600), { attnMask: seen });
      check(operandsOf(5, 600), { attnMask: where(seen, 0.5, -Infinity) });
    }
  });

  it('rescales when later blocks have far higher scores, or far lower', () => {
    const [query, key, value] = operandsOf(5, 600);
    const steps = arange(600).div(256, { roundingMode: 'floor' }).float();
    for (const height of [200, -200]) check([query, key, value], { attnMask: steps.mul(height), scale: 0 });
  });

  it('shares keys and values between groups of heads', () => {
    const operands = [noise([2, 6, 9, 7], 1), noise([2, 2, 260, 7], 2), noise([2, 2, 260, 5], 3)] as const;
    check(operands, { enableGqa: true, isCausal: 'lowerRight' });
  });

  it('reads operands in place, whatever their strides', () => {
    const headsInside = (operand: Tensor): Tensor => columnMajor(operand.permute([0, 3, 1, 2])).permute([0, 2, 3, 1]);
    const [query, key, value] = operandsOf(19, 261);
    for (const arrange of [columnMajor, spacedOut, headsInside]) check([arrange(query), arrange(key), arrange(value)]);
    check([query, key.slice(2, 1, 258), value.slice(2, 1, 258)]);
  });

  it('takes a few queries over the live part of a cache', () => {
    for (const [queries, keys, features, valueFeatures] of [
      [1, 1, 64, 64],
      [1, 530, 64, 83],
      [2, 257, 19, 16],
      [4, 2, 32, 130],
    ]) {
      const cache = (size: number, seed: number): Tensor =>
        where(arange(600).lt(keys).unsqueeze(1), noise([2, 2, 600, size], seed), NaN).slice(2, 0, keys);
      const query = noise([2, queries, 6, features], 1).transpose(1, 2);
      check([query, cache(features, 2), cache(valueFeatures, 3)], { enableGqa: true, isCausal: 'lowerRight' });
    }
  });

  it('masks and rescales for a single query', () => {
    const [position, bias] = [arange(600), noise([2, 1, 1, 600], 4)];
    const steps = position.div(256, { roundingMode: 'floor' }).float();
    for (const attnMask of [bias, bias.gt(0), position.ge(520), position.lt(0)])
      check(operandsOf(1, 600), { attnMask });
    for (const height of [200, -200]) check(operandsOf(1, 600), { attnMask: steps.mul(height), scale: 0 });
    const [query, key, value] = operandsOf(1, 300);
    const poisoned = key.maskedFill(arange(300).eq(7).unsqueeze(1), NaN);
    assert.equal(scaledDotProductAttention(query, poisoned, value).isnan().all().item(), 1);
  });

  it('keeps a NaN in one query out of the others', () => {
    const [query, key, value] = operandsOf(19, 300);
    const poisoned = query.maskedFill(arange(19).eq(7).unsqueeze(1), NaN);
    const nanRows = scaledDotProductAttention(poisoned, key, value).isnan().sum([0, 1, 3]);
    assert.deepEqual(nanRows.toArray(), range(19).fill(0).with(7, 20));
  });
});
