import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { agreesWithEager, assertAllClose, compileNow, random } from '../support/compare.js';
import { rewritesIn } from './passes.js';

type Spellings = Record<string, (x: Tensor) => Tensor>;

const keepdim = { keepdim: true };
const special = tf.tensor([
  [NaN, 1, 2, 3],
  [Infinity, 1, 2, 3],
  [-Infinity, 1, 2, 3],
  [-Infinity, -Infinity, -Infinity, -Infinity],
  [0, -0, 0, 0],
  [200, -200, 5, 5],
]);

/** Square at the end, so that a reduction that is put back on the wrong dimension still broadcasts. */
const square = random(2, 4, 4);

function describePattern(pass: string, found: Spellings, left: Spellings) {
  describe(pass, () => {
    for (const [name, fn] of Object.entries(found)) {
      it(`finds ${name}`, async () => assert.ok((await rewritesIn(fn, square))[pass] > 0));
    }
    for (const [name, fn] of Object.entries(left)) {
      it(`leaves ${name}`, async () => assert.equal((await rewritesIn(fn, square))[pass], 0));
    }
    it('changes no value, NaN or infinity', () => {
      const x = tf.cat([special, random(6, 4)]).reshape([3, 4, 4]);
      const inputs = [x, x.slice(0, 2), x.slice(0, 0, 1).nanToNum({ posinf: 9, neginf: -Infinity })];
      const all = (...xs: Tensor[]) => xs.flatMap((each) => Object.values(found).map((fn) => fn(each)));
      assertAllClose(compileNow(all, { fullgraph: true })(...inputs), all(...inputs));
    });
  });
}

const shifted = (x: Tensor, dim: number) => x.sub(x.amax(dim, keepdim));
const overSum = (weights: Tensor, dim: number) => weights.div(weights.sum(dim, keepdim));

describePattern(
  'recognise-softmax',
  {
    'the usual form': (x) => overSum(shifted(x, 1).exp(), 1),
    'max().values and unsqueeze': (x) => overSum(x.sub(x.max(-1).values.unsqueeze(-1)).exp(), -1),
    'a product with the reciprocal': (x) =>
      shifted(x, -1).exp().mul(shifted(x, -1).exp().sum(-1, keepdim).reciprocal()),
    'its logarithm': (x) => shifted(x, -1).sub(shifted(x, -1).exp().sum(-1, keepdim).log()),
  },
  {
    'one that can overflow': (x) => overSum(x.exp(), -1),
    'a sum along another dimension': (x) => overSum(shifted(x, 1).exp(), 2),
    'a maximum that is put back on another dimension': (x) => overSum(x.sub(x.amax(-1).unsqueeze(1)).exp(), -1),
    '16-bit floats': (x) => overSum(shifted(x.to('float16'), -1).exp(), -1),
  },
);

const [weight, bias] = [random(4), random(4)];
const centred = (x: Tensor) => x.sub(x.mean(-1, keepdim));
const meanSquare = (x: Tensor) => x.pow(2).mean(-1, keepdim);

describePattern(
  'recognise-norm',
  {
    'a layer norm': (x) =>
      centred(x)
        .div(meanSquare(centred(x)).add(1e-5).sqrt())
        .mul(weight)
        .add(bias),
    'one with var()': (x) => centred(x).mul(x.var(-1, { correction: 0, keepdim: true }).add(1e-5).rsqrt()),
    'an RMS norm': (x) => weight.mul(x.mul(meanSquare(x).add(1e-6).rsqrt())),
    'one with a sum and a power': (x) => x.mul(x.mul(x).sum(-1, keepdim).div(4).add(1e-6).pow(-0.5)),
  },
  {
    'the unbiased variance': (x) => centred(x).div(x.var(-1, keepdim).add(1e-5).sqrt()),
    'a sum over another count': (x) => x.mul(x.square().sum(-1, keepdim).div(3).add(1e-6).rsqrt()),
    'a norm down the columns': (x) => x.mul(x.square().mean(1, keepdim).add(1e-6).rsqrt()),
    "another tensor's spread": (x) => x.mul(meanSquare(centred(x)).add(1e-6).rsqrt()),
  },
);

const gate = (x: Tensor, root = Math.SQRT2) => x.div(root).erf().add(1);

describePattern(
  'recognise-gelu',
  {
    'the half first': (x) => x.mul(0.5).mul(gate(x)),
    'the half last, and a short constant': (x) => x.mul(gate(x, 1.4142135)).div(2),
    'the half on the gate': (x) => x.mul(tf.mul(0.5, tf.add(1, x.mul(Math.SQRT1_2).erf()))),
    'the tanh form': (x) =>
      x.mul(0.5).mul(
        x
          .add(x.pow(3).mul(0.044715))
          .mul(Math.sqrt(2 / Math.PI))
          .tanh()
          .add(1),
      ),
    'the tanh form, factored': (x) =>
      x.mul(0.5).mul(x.mul(0.7978845608).mul(x.mul(0.044715).mul(x).add(1)).tanh().add(1)),
  },
  {
    'another constant': (x) => x.mul(0.5).mul(gate(x, 1.414)),
    "another tensor's gate": (x) => x.mul(0.5).mul(gate(x.neg())),
  },
);

const later = tf.ones([4, 4], { dtype: 'bool' }).triu(1);
const notEarlier = tf.ones([4, 4], { dtype: 'bool' }).triu();
const values = random(4, 5);
const products = (x: Tensor) => values.slice(1, 1).matmul(x.transpose(-1, -2));
const mixed = (scores: Tensor) => scores.softmax(-1).matmul(values);
const divisor = tf.tensor(3);
const guard = (weights: Tensor, value = 0) => tf.where(weights.isnan(), value, weights);

describePattern(
  'recognise-attention',
  {
    'one with no scale or mask': (x) => mixed(products(x)),
    'a mask that is added': (x) =>
      mixed(
        products(x.nanToNum({ posinf: 1, neginf: -1 }).tanh())
          .div(2)
          .add(x),
      ),
    'a mask that fills': (x) =>
      mixed(
        products(x.flip([1]))
          .mul(0.5)
          .maskedFill(later, -Infinity),
      ),
    'a mask that hides a whole row': (x) => mixed(products(x).maskedFill(notEarlier, -Infinity)),
    'where() with a finite value': (x) => mixed(tf.where(later, products(x.neg()).div(divisor), -1e9)),
    'numbers that are tensors': (x) => mixed(tf.where(later, products(x.sin()).div(tf.full([], 3)), tf.full([], -1e9))),
    'a bias and a mask': (x) => mixed(products(x.cos()).add(weight).add(x)),
    'a bias, then a mask that fills': (x) => mixed(products(x.add(1)).div(2).add(weight).maskedFill(later, -Infinity)),
    'a bias, then where()': (x) => mixed(tf.where(later, products(x.add(2).tanh()).add(x), -2)),
    'a mask that fills, then two biases': (x) =>
      mixed(
        tf
          .where(later, products(x.add(3)).div(2), -2)
          .add(weight)
          .add(bias),
      ),
    'a scale on the query and the key': (x) =>
      mixed(values.slice(1, 1).mul(0.6).matmul(x.transpose(1, 2).mul(0.7)).div(2)),
    'a guard against NaN': (x) =>
      guard(products(x.add(4)).maskedFill(notEarlier, -Infinity).softmax(-1)).matmul(values),
    'a guard, with values that are not finite': (x) => guard(products(x.sub(1).tanh()).add(x).softmax(-1)).matmul(x),
    'a scale after the mask': (x) => mixed(products(x.abs()).maskedFill(later, -6).div(3)),
    'two scales': (x) => mixed(products(x.relu()).div(3).mul(0.5)),
    'a batch that is reshaped round the mask': (x) =>
      mixed(products(x.sigmoid()).unsqueeze(1).add(x.unsqueeze(1)).flatten(0, 1)),
    'a softmax that is written out too': (x) => overSum(shifted(products(x.tanh()), -1).exp(), -1).matmul(values),
  },
  {
    'a softmax over the queries': (x) => products(x).softmax(-2).matmul(values),
    'weights that are used again': (x) => mixed(products(x)).add(products(x).softmax(-1).sum()),
    'a scale after a mask that is added': (x) => mixed(products(x).add(x).div(3)),
    'scores that are reshaped': (x) => mixed(products(x).reshape([1, 8, 4])),
    'two masks that fill': (x) => mixed(products(x).maskedFill(later, -1).maskedFill(notEarlier, -2)),
    'a guard with another value': (x) => guard(products(x).softmax(-1), 1).matmul(values),
    'a scale for each key': (x) => mixed(products(x).mul(weight)),
  },
);

describe('attention that is written out', () => {
  it('is one kernel, over more keys than one block', () =>
    agreesWithEager(
      (q, k, v, hidden) => q.matmul(k.transpose(-1, -2)).div(4).maskedFill(hidden, -1e9).softmax(-1).matmul(v),
      [[2, 3, 50, 16], [2, 1, 300, 16], [2, 1, 300, 8], random(2, 1, 50, 300).gt(0)],
      { kernels: 1 },
    ));

  it('is one kernel with a mask that fills and a bias, for many queries and for one', () => {
    for (const queries of [50, 1]) {
      agreesWithEager(
        (q, k, v, shown, bias) =>
          tf
            .where(shown, q.matmul(k.transpose(2, 3)).div(4), -1)
            .add(bias)
            .softmax(-1)
            .matmul(v),
        [[2, 3, queries, 16], [2, 3, 300, 16], [2, 3, 300, 8], random(queries, 300).gt(0), [2, 1, 1, 300]],
        { kernels: 1 },
      );
    }
  });

  it('reads in place a key that is scaled, and transposed with the heads among the batch', () => {
    const columns = (k: Tensor) => k.transpose(1, 2).flatten(0, 1).transpose(1, 2).unflatten(0, [2, 3]);
    agreesWithEager(
      (q, k, v) => q.mul(0.5).matmul(columns(k).mul(0.5)).softmax(-1).matmul(v),
      [
        [2, 3, 5, 16],
        [2, 7, 3, 16],
        [2, 3, 7, 8],
      ],
      { kernels: 1 },
    );
  });

  it('is found with a guard against NaN in one layer after another', async () => {
    const layer = (x: Tensor) => guard(x.matmul(x.transpose(1, 2)).softmax(-1)).matmul(x);
    assert.equal((await rewritesIn((x) => layer(layer(x)), square))['recognise-attention'], 2);
  });

  it('shares keys and values that are repeated for a group of heads', () => {
    const repeated = (x: Tensor) => x.unsqueeze(2).expand([2, 2, 3, 7, 8]).flatten(1, 2);
    const tiled = (x: Tensor) => x.unsqueeze(1).expand([2, 3, 2, 7, 8]).flatten(1, 2);
    const attend = (q: Tensor, k: Tensor, v: Tensor) => q.matmul(k.transpose(2, 3)).softmax(-1).matmul(v);
    const shapes = [
      [2, 6, 5, 8],
      [2, 2, 7, 8],
      [2, 2, 7, 8],
    ];
    agreesWithEager((q, k, v) => attend(q, repeated(k), repeated(v)), shapes, { kernels: 1 });
    agreesWithEager((q, k, v) => attend(q, tiled(k), v.repeatInterleave(3, 1)), shapes, { kernels: 2 });
  });

  it('is found with the heads among the batch', () =>
    agreesWithEager(
      (q, k, v, mask) => q.matmul(k.transpose(1, 2)).unflatten(0, [2, 3]).add(mask).flatten(0, 1).softmax(-1).matmul(v),
      [
        [6, 5, 16],
        [6, 7, 16],
        [1, 7, 8],
        [2, 1, 5, 7],
      ],
      { kernels: 2 },
    ));
});
