import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertClose, random } from '../support/compare.js';
import { newPath } from './support.js';

const lines = readFileSync(new URL(import.meta.url), 'utf8').split('\n');

/** The error must point at a line of this file that has `source` in it. */
async function assertRefused(
  fn: (x: Tensor) => unknown,
  message: RegExp,
  source: string | undefined,
  lengths = [7, 8],
) {
  const path = newPath();
  await assert.rejects(
    tf.exportCompiled(
      fn,
      lengths.map((length): [Tensor] => [random(length)]),
      path,
    ),
    (error: Error) => {
      assert.equal(error.name, 'ExportError', error.stack);
      assert.match(error.message, message);
      const line = Number(/refusals\.test\.ts:(\d+)/.exec(error.message)?.[1]);
      if (source !== undefined) assert.ok(lines[line - 1]?.includes(source), error.message);
      return true;
    },
  );
  assert.ok(!existsSync(path));
}

const computed = /was computed in JavaScript, and the inputs' shapes do not determine it/;

describe('exportCompiled refuses, by its line,', () => {
  it('a size that the function computed', async () => {
    const half = (x: Tensor) => x.slice(0, 0, Math.ceil(x.size(0) / 2));
    await assertRefused(
      half,
      /slice .* it is 2 with arguments\[0\] of \[4\], and 4 with arguments\[0\] of \[8\]/,
      'Math.ceil',
      [4, 8],
    );
    // Here it is 4 in both examples.
    await assertRefused(half, computed, 'Math.ceil');
    await assertRefused((x) => x.unflatten(0, x.size(0) % 2 ? [1, -1] : [-1, 2]), computed, 'unflatten');
    await assertRefused((x) => tf.zeros([x.size(0)]), computed, 'tf.zeros');
    await assertRefused((x) => x.slice(0, 0, Math.max(x.size(0) - 5000, 3)), computed, '5000');
  });

  it('a scalar that it computed', async () => {
    await assertRefused((x) => x.sum().div(x.size(0)), computed, '.div(');
    await assertRefused((x) => x.unsqueeze(0).tril(x.size(0) >> 1), /a number that tril takes/, '.tril(');
    await assertRefused((x) => x.mul(x.size(0) > 4096 ? 2 : 1), computed, '4096');
    await assertRefused((x) => x.add(tf.tensor([x.size(0)])), /has other elements/, 'tf.tensor');
  });

  it('a branch or a loop on a size', async () => {
    const branches = /cannot branch or loop on a symbolic size/;
    await assertRefused((x) => (x.size(0) > 512 ? x.neg() : x.abs()), /calls abs .* of \[513\] it calls neg/, '512');
    await assertRefused((x) => (x.size(0) === 3 ? x.neg() : x.abs()), branches, '=== 3');
    await assertRefused((x) => tf.stack(x.unbind()), branches, 'unbind');
    await assertRefused((x) => [x.neg(), x.size(0)], /returns one thing .* and another/, undefined);
  });

  it('an error at sizes between others that work', () =>
    assertRefused(
      (x) => (x.size(0) % 2 ? assert.fail('odd') : x.neg()),
      /throws with arguments\[0\] of \[3\].*: odd/,
      undefined,
      [4, 8],
    ));

  it('a graph break, even if the function catches it', async () => {
    await assertRefused((x) => x.mul(x.sum().item()), /graph break .* read a tensor's value/, '.item()');
    await assertRefused((x) => x.mul(x.dataSync().length), /read a tensor's value/, 'dataSync');
    await assertRefused((x) => x.nonzero(), /shape depends on the data/, 'nonzero');
    await assertRefused((x) => (tf.graphBreak(), x.neg()), /graphBreak\(\) was called/, 'graphBreak');
    const catching = (x: Tensor) => {
      try {
        return x.mul(x.amax().item());
      } catch {
        return x;
      }
    };
    await assertRefused(catching, /graph break/, 'amax');
    await assertRefused((x) => Promise.resolve(x), /returns a promise/, undefined);
    await assertRefused((x) => new Map([[1, x]]), /the result is an instance of a class/, undefined);
  });

  it('state', async () => {
    let [total, count, steps] = [tf.zeros([]), tf.zeros([]), 0];
    await assertRefused((x) => (total = total.add(x.sum())), /was kept from an earlier call/, 'total.add');
    assert.ok(Number.isFinite(total.item()));
    await assertRefused((x) => x.add((count = count.add(1))), /other elements in a later call/, 'count.add');
    await assertRefused((x) => x.add(steps++), /changes between calls with the same arguments/, 'steps++');
    const generator = new tf.Generator(1);
    await assertRefused((x) => x.add(tf.rand([1], { generator })), /no Generator of its own/, 'tf.rand');
  });
});

describe('exportCompiled', () => {
  const [x, y] = [random(2), random(3)];
  const neg = (a: Tensor) => a.neg();
  const save = tf.exportCompiled as (...args: unknown[]) => Promise<void>;

  it('checks its arguments', async () => {
    const path = newPath();
    await assert.rejects(save({}, [[x]], path), /expected a function/);
    await assert.rejects(save(neg, [x], path), /array of argument lists/);
    await assert.rejects(save(neg, [], path), /at least one example/);
    await assert.rejects(save(neg, [[x]], ''), /expected a path/);
    await assert.rejects(save(neg, [[x]], path, { target: [] }), /^TypeError: .*no option "target"/);
    await assert.rejects(save(neg, [[x]], path, { targets: ['sse9'] }), /a target on \w+ must be one of .*"baseline"/);
    await assert.rejects(save(neg, [[x]], `${path}/model`, { targets: [] }), /its folder does not exist/);
    await assert.rejects(save(neg, [[x], [y.to('int32')]], path), /examples\[1\]\[0\] is int32\[3\], but float32\[2\]/);
    await assert.rejects(
      save(
        neg,
        [
          [x, { scale: 2 }],
          [y, { scale: 3 }],
        ],
        path,
      ),
      /examples\[1\]\[1\]\.scale must be 2, not 3/,
    );
    await assert.rejects(save(neg, [[x, new Date()]], path), /examples\[0\]\[1\] is an instance of a class/);
    await assert.rejects(tf.loadCompiled(path, { trust: true } as object), /^TypeError: .*no option "trust"/);
    await assert.rejects(tf.loadCompiled(path), /no such file/);
  });

  it("passes on the function's own error, and leaves it and its tables working", async () => {
    await assert.rejects(
      save((a: Tensor) => a.add(y), [[x]], newPath()),
      /^RangeError: add: cannot broadcast/,
    );
    let table: Tensor | undefined;
    const fn = (a: Tensor) => a.sum().add((table ??= tf.arange(4).mul(3)));
    await save(fn, [[x], [y]], newPath(), { targets: [] });
    assertClose(fn(x), x.sum().add(tf.tensor([0, 3, 6, 9])));
  });
});
