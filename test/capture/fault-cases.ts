// What a fault may and may not reach, on any device.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import * as tf from '../../lib/index.js';
import type { CompileOptions, Device, Tensor } from '../../lib/index.js';
import { assertClose, compileNow, random } from '../support/compare.js';

type Wrap = <F extends (...args: never[]) => unknown>(fn: F) => F;

const compiledWith =
  (options: CompileOptions): Wrap =>
  (fn) =>
    compileNow(fn, options);

export const modes: Record<string, Wrap> = {
  eager: (fn) => fn,
  'as one graph': compiledWith({ backend: 'eager' }),
  compiled: compiledWith({}),
};

export function fails(result: Tensor): boolean {
  try {
    result.dataSync();
    return false;
  } catch (error) {
    assert.ok(error instanceof RangeError, String(error));
    return true;
  }
}

/** The line of its caller, as an error ends with it. */
function here(): string {
  const [, line] = /:(\d+):\d+\)?$/.exec(String(new Error().stack).split('\n')[2]) ?? [];
  return `, at ${fileURLToPath(import.meta.url)}:${line}`;
}

/** `occupy` queues work, so that the runs that follow wait behind it. */
export function faultCases(device: Device, wrap: Wrap, occupy: () => void): void {
  const ints = (...values: number[]) => tf.tensor(values, { dtype: 'int64', device });
  const ones = (...shape: number[]) => tf.ones(shape, { device });
  /** A call fails where it is made, or where it is read. */
  const attempt = (call: () => Tensor) => {
    try {
      return call();
    } catch (error) {
      assert.ok(error instanceof RangeError, String(error));
      return ints(1).remainder(ints(0));
    }
  };

  it('spares state that does not depend on the fault, of whatever kind', async () => {
    const [table, offsets] = [ones(4, 2), ints(0, 1)];
    const faults: [RegExp, (bad: Tensor) => Tensor][] = [
      [/embedding: index 9/, (bad) => tf.embedding(bad.mul(9), table)],
      [/division by zero/, (bad) => bad.remainder(bad.sub(1))],
      [/scatter: index 9/, (bad) => ones(4).scatter(0, bad.mul(9), ones(1))],
      [/offset 9/, (bad) => tf.embeddingBag(ints(0, 1), table, offsets.mul(bad.mul(8).add(1)))],
      [/multinomial/, (bad) => tf.multinomial(bad.float().mul(-2).add(1), 1)],
    ];
    let [calls, rows] = [ones(1), ones(6, 4)];
    const f = wrap((kind: number, bad: Tensor, at: number) => {
      calls = calls.add(1);
      const result = attempt(() => faults[kind][1](bad));
      rows = rows.sliceScatter(calls.expand([1, 4]), { start: at, end: at + 1 });
      return result;
    });
    for (const [kind, [message]] of faults.entries()) {
      [calls, rows] = [ones(1), ones(6, 4)];
      occupy();
      const results = [0, 0, 1, 0, 1, 0].map((bad, at) => f(kind, ints(bad), at));
      const inEagerCode = calls.mul(10);
      assert.deepEqual([...(await inEagerCode.data())], [70]);
      assert.deepEqual(rows.select(1, 3).toArray(), [2, 3, 4, 5, 6, 7]);
      assert.deepEqual(results.map(fails), [false, false, true, false, true, false]);
      if (wrap !== modes.eager) await assert.rejects(results[2].data(), message);
    }
  });

  it('gives each result the fault and the line of its own op', async () => {
    const table = ones(4, 2);
    const lines: string[] = [];
    const f = wrap((a: Tensor, b: Tensor, c: Tensor) => {
      const first = ((lines[0] = here()), a.remainder(b));
      const second = ((lines[1] = here()), a.remainder(c));
      return [first, second, first.add(second), tf.embedding(a, table)];
    });
    for (const [b, c] of [
      [0, 1],
      [1, 0],
      [0, 0],
      [1, 1],
    ]) {
      occupy();
      const results = f(ints(3), ints(b), ints(c));
      assert.deepEqual(results.map(fails), [!b, !c, !b || !c, false]);
      if (!b) await assert.rejects(results[0].data(), { message: `integer division by zero: 3 / 0${lines[0]}` });
      if (!c) await assert.rejects(results[1].data(), { message: `integer division by zero: 3 / 0${lines[1]}` });
    }
  });

  it('passes a faulty input or weight on only to the results that depend on it', () => {
    const faulty = () => ints(1).remainder(ints(0)).float();
    const weights = [0, 1, 2, 3].map(() => random(8, 8).to(device));
    const x = random(2, 8).to(device);
    const towers = (inputs: Tensor[]) => inputs.map((input, at) => tf.linear(input, weights[at]).relu());
    const f = wrap(towers);
    const expected = towers([x, x, x, x]);
    weights[3] = weights[3].add(faulty());
    for (let call = 0; call < 2; call++) {
      occupy();
      const results = f([x.mul(1), x.add(faulty()), x.mul(1), x.mul(1)]);
      assert.deepEqual(results.map(fails), [false, true, false, true]);
      for (const at of [0, 2]) assertClose(results[at].to('cpu'), expected[at].to('cpu'));
    }
  });

  describe('with a KVCache', () => {
    const table = tf.arange(4, { device }).float().reshape([4, 1]);
    const makeCache = () => new tf.nn.KVCache({ layers: 3, heads: 1, features: 1, device });
    const keysOf = (id: Tensor) => tf.embedding(id.add(0), table).reshape([1, 1, -1, 1]);
    const pass = (cache: tf.nn.KVCache, ...ids: Tensor[]) =>
      tf.cat(ids.map((id, layer) => cache.update(layer, keysOf(id), keysOf(id).neg())[0].flatten()));

    it('fails one call, whichever layer meets the fault, and though nobody reads a result', () => {
      const step = wrap(pass);
      for (const badLayer of [0, 1, 2]) {
        const cache = makeCache();
        const results = [1, 2, 9, 3, 9, 9, 1].map((id) => {
          occupy();
          const ids = [0, 1, 2].map((layer) => ints(layer === badLayer ? id : id % 4));
          return attempt(() => step(cache, ...ids));
        });
        assert.deepEqual(results.map(fails), [false, false, true, false, true, true, false]);
        assert.deepEqual([cache.length, results[6].toArray()], [4, [1, 2, 3, 1, 1, 2, 3, 1, 1, 2, 3, 1]]);
      }
    });

    it('goes back when it is captured, grows, or is cloned meanwhile', () => {
      const cache = makeCache();
      const step = wrap((ids: Tensor) => pass(cache, ids, ids, ids));
      step(ints(1, 2));
      occupy();
      const failed = attempt(() => step(ints(...Array<number>(200).fill(1), 9)));
      const twin = cache.clone();
      assert.deepEqual([twin.length, cache.length, fails(failed)], [2, 2, true]);
      assert.deepEqual(step(ints(3)).slice(0, 0, 3).toArray(), [1, 2, 3]);
    });

    it('goes back when a pass is made of one call for each layer, or is left unfinished', () => {
      const cache = makeCache();
      const layer = wrap((at: number, id: Tensor) => {
        const keys = keysOf(ints(1)).add(id.remainder(id).float());
        return cache.update(at, keys, keys)[0].flatten();
      });
      const run = (...ids: number[]) => ids.map((id, at) => (occupy(), layer(at, ints(id))));
      run(1, 1, 1);
      run(1, 0, 1);
      assert.equal(cache.length, 1);
      run(0, 0);
      assert.deepEqual(
        run(1, 1, 1).map((keys) => keys.toArray()),
        [
          [1, 1],
          [1, 1],
          [1, 1],
        ],
      );
    });

    if (wrap === modes.eager) return;
    it('goes back when a compiled call fails after its last update', () => {
      const cache = makeCache();
      const step = wrap((id: Tensor, pick: Tensor) => pass(cache, id, id, id).indexSelect(0, pick));
      step(ints(1), ints(0));
      occupy();
      assert.ok(fails(attempt(() => step(ints(2), ints(99).add(0)))));
      assert.ok(fails(attempt(() => step(ints(2), ints(99)))));
      assert.deepEqual([step(ints(3), ints(1)).item(), cache.length], [3, 2]);
    });
  });
}
