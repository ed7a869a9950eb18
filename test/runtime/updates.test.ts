import assert from 'node:assert/strict';
import { wrapDispatcher, dispatcher } from '../../lib/execute/dispatch.js';
import type { Wrapper } from '../../lib/execute/dispatch.js';
import { arange, compile, full, ones, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { dtypes } from '../../lib/support/dtype.js';
import { resultOfChild } from '../support/child.js';
import { assertAllClose, assertClose, compileNow, random } from '../support/compare.js';

const [rows, columns] = [256, 128];
const wholeBytes = rows * columns * 4;

const blank = () => zeros([rows, columns]);
const put = (cache: Tensor, at: number, value: number) =>
  cache.sliceScatter(full([1, columns], value, { dtype: cache.dtype }), { start: at, end: at + 1 });
const total = (cache: Tensor) => cache.float().sum().item() / columns;
const wasTakenOver = (old: Tensor) => old.view?.storage.isEvicted;
const slowly = (cache: Tensor) =>
  cache.add(
    zeros([600, 600])
      .matmul(ones([600, 600]))
      .sum(),
  );

/** Runs the whole graph as one plan on the prebuilt kernels. */
const asOnePlan = <F extends (...args: never[]) => unknown>(fn: F) => compile(fn, { backend: 'eager' });

/** The bytes that the work allocates, with the arena's. */
function bytesTakenBy(work: () => unknown) {
  let bytes = 0;
  const counter: Wrapper = {
    inner: dispatcher,
    allocate: (byteLength) => ((bytes += byteLength), counter.inner.allocate(byteLength)),
    submit: (submission, ...rest) => ((bytes += submission.table[0]), counter.inner.submit(submission, ...rest)),
  };
  const unwrap = wrapDispatcher(counter);
  try {
    work();
  } finally {
    unwrap();
  }
  return bytes;
}

describe('updates in place', () => {
  it('take over the buffer in every dtype, and leave the old value and its views as they were', () => {
    for (const dtype of dtypes) {
      const old = arange(rows * columns)
        .reshape([rows, columns])
        .to(dtype);
      const [view, expected] = [old.transpose(0, 1).slice(1, 1), old.dataSync()];
      const expectedView = view.dataSync();
      const updated = old.sliceScatter(zeros([rows, 3], { dtype }), { dim: 1, start: 1, end: 8, step: 3 });
      assert.equal(wasTakenOver(old), true, dtype);
      assert.deepEqual(view.dataSync(), expectedView);
      assert.deepEqual(old.dataSync(), expected);
      const isReplaced = (at: number) => [1, 4, 7].includes(at % columns);
      assert.deepEqual(
        Array.from(updated.dataSync(), Number),
        Array.from(expected as ArrayLike<unknown>, (value, at) => (isReplaced(at) ? 0 : Number(value))),
      );
    }
  });

  it('copy a small tensor, one that is mostly replaced, and a part of a larger one', () => {
    const [small, mostly, larger] = [zeros([4, columns]), blank(), zeros([2, rows, columns])];
    const results = [
      put(small, 0, 1),
      mostly.sliceScatter(ones([rows / 2, columns]), { end: rows / 2 }),
      put(larger.select(0, 1), 0, 1),
    ];
    assert.deepEqual([small, mostly, larger].map(wasTakenOver), [false, false, false]);
    assert.deepEqual([...results, larger].map(total), [1, rows / 2, 1, 0]);
  });

  it('cost their slices in a chain, where the old value is read later, and on an intermediate', () => {
    const step = (cache: Tensor) => [put(put(put(cache, 0, 1), 1, 2), 0, 3), cache.sum(0)];
    const readsNewFirst = (cache: Tensor) => {
      const updated = put(cache, 5, 1);
      return [updated, updated.matmul(ones([columns, 2])), cache.amax(1)];
    };
    for (const wrap of [compileNow, asOnePlan]) {
      for (const fn of [step, readsNewFirst]) {
        const [f, cache] = [wrap(fn), random(rows, columns)];
        let results: Tensor[] = [];
        assert.ok(bytesTakenBy(() => (results = f(cache))) < wholeBytes / 8, fn.name);
        assertAllClose(results, fn(cache));
      }
      const [f, cache] = [wrap((x: Tensor) => put(put(x.neg(), 0, 1), 1, 2)), blank()];
      assert.ok(bytesTakenBy(() => assert.equal(total(f(cache)), 3)) < wholeBytes * 1.1);
    }
  });

  it('copy where the old value is needed beside the new one', () => {
    const needsBoth = (cache: Tensor) => {
      const updated = put(cache, 0, 1);
      const shifted = cache.sliceScatter(cache.slice(0, 0, 8), { start: 1, end: 9 });
      return [updated, updated.sub(cache), put(updated, 1, 2), put(cache, 2, 3), shifted];
    };
    const cache = random(rows, columns);
    const expected = needsBoth(cache);
    for (const wrap of [compileNow, asOnePlan]) assertAllClose(wrap(needsBoth)(cache), expected);
  });

  it('copy a buffer that is passed twice', () => {
    const both = blank();
    const f = asOnePlan((a: Tensor, b: Tensor) => [put(a, 0, 1), put(b, 1, 2)]);
    assert.deepEqual([...f(both, both.reshape([rows, columns])), both].map(total), [1, 2, 0]);
  });

  it('cut the chain before the saved slices outgrow the buffer', () => {
    const versions = [blank()];
    for (let at = 0; at < 2 * rows; at++) versions.push(put(versions[at], at % rows, 1));
    // Each row counts as 1 KB, so 128 fit.
    const whole = versions.flatMap((version, at) => (wasTakenOver(version) ? [] : [at]));
    assert.deepEqual(whole, [128, 257, 386, 512]);
    assert.deepEqual(
      [0, 100, 129, 300].map((at) => total(versions[at])),
      [0, 100, 129, 256],
    );
  });

  it('rebuild a value that is thousands of updates old', () => {
    const [first, one] = [zeros([1 << 21]), ones([1])];
    let cache = first;
    for (let at = 0; at < 4000; at++) cache = cache.sliceScatter(one, { start: at, end: at + 1 });
    assert.equal(wasTakenOver(first), true);
    assert.deepEqual([first.sum().item(), cache.sum().item()], [0, 4000]);
  });

  it('let queued readers and a pending read see the old value', async () => {
    const old = slowly(blank());
    const [sum, read] = [old.sum(), old.data()];
    const updated = put(old, 0, 1);
    assert.equal(total(updated), 1);
    assert.deepEqual([await read, sum.item()], [new Float32Array(rows * columns), 0]);
    const ready = old.data();
    assert.equal(total(put(old, 0, 2)), 2);
    assert.equal(wasTakenOver(old), true);
    assert.deepEqual(await ready, new Float32Array(rows * columns));
  });

  it('spare the old value when the run fails, and pass on a fault that the old value had', () => {
    const failing = (cache: Tensor, index: Tensor) => {
      const first = put(cache, 0, 1);
      return first.sliceScatter(first.indexSelect(0, index.add(rows)), { start: 1, end: 2 });
    };
    const old = ones([rows, columns]).mul(2);
    const broken = asOnePlan(failing)(old, tensor([0], { dtype: 'int64' }));
    assert.ok(wasTakenOver(old));
    const later = put(broken, 2, 1);
    assert.ok(wasTakenOver(broken));
    assert.equal(total(old), 2 * rows);
    for (const cache of [later, broken]) assert.throws(() => total(cache), /index 256 is out of range/);
  });

  it('compose with packed weights', () => {
    const x = random(3, columns);
    const versions = [random(rows, columns)];
    const plain = [tensor(versions[0].dataSync(), { shape: [rows, columns] })];
    for (let at = 0; at < 3; at++) {
      versions.push(put(versions[at], at, 1));
      plain.push(tensor(versions[at + 1].dataSync(), { shape: [rows, columns] }));
      // The second product packs it, and drops its plain bytes.
      x.linear(versions[at + 1]);
      x.linear(versions[at + 1]);
    }
    let weight = versions[0];
    const project = compileNow((input: Tensor) => input.linear(weight));
    versions.forEach((version, at) => {
      weight = version;
      assertClose(project(x), x.linear(plain[at]));
    });
    versions.forEach((version, at) => assert.deepEqual(version.dataSync(), plain[at].dataSync()));
  });

  it('keep memory to the slices, with every version held', async () => {
    const { grown, sums } = await resultOfChild<{ grown: number[]; sums: number[] }>(`
      const write = (cache, at) => cache.sliceScatter(tf.ones([1, 1024]), { start: at, end: at + 1 });
      const grown = [], sums = [];
      for (const step of [write, tf.compile(write, { background: false })]) {
        const versions = [tf.zeros([4096, 1024])];
        const before = process.memoryUsage().arrayBuffers;
        for (let at = 0; at < 200; at++) versions.push(step(versions[at], at));
        grown.push((process.memoryUsage().arrayBuffers - before) / 2 ** 20);
        sums.push(versions[200].sum().item(), versions[7].sum().item());
      }
      console.log(JSON.stringify({ grown, sums }));`);
    assert.deepEqual(sums, [200 * 1024, 7 * 1024, 200 * 1024, 7 * 1024]);
    assert.ok(Math.max(...grown) < 4, `${grown.join(' and ')} MB`);
  });
});
