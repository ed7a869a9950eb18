import assert from 'node:assert/strict';
import { join } from 'node:path';
import { compile, loadSafetensors, ones, saveSafetensors, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { noteAllocated } from '../../lib/runtime/heap.js';
import { resultOfChild, scratchFolder } from '../support/child.js';

const transfer = true;
const length = 1 << 18;

const filled = (value: number, count = length) => new Float32Array(count).fill(value);
const valuesIn = (array: Iterable<number | bigint>) => [...new Set(array)];
const bufferOf = (t: Tensor) => (t.materialise('hostRead').storage.acquire() as Uint8Array).buffer;
const detach = ({ buffer }: ArrayBufferView) => structuredClone(buffer, { transfer: [buffer as ArrayBuffer] });
const resizable = (bytes: number) =>
  Reflect.construct(ArrayBuffer, [bytes, { maxByteLength: bytes }]) as ArrayBuffer & { resize(bytes: number): void };

/** What is queued next stays pending for a while. */
const occupyQueue = () =>
  ones([1])
    .expand([1 << 23])
    .sin();

describe('tensor(array, { transfer: true })', () => {
  it('detaches every view of the array, whatever its size', async () => {
    for (const count of [3, length]) {
      const array = filled(2, count);
      const part = array.subarray(1);
      occupyQueue();
      const doubled = tensor(array, { transfer }).mul(2);
      part[0] = 9;
      assert.deepEqual([array.length, part.length, valuesIn(await doubled.data())], [0, 0, [4]]);
      assert.throws(() => tensor(array), /tensor: the array is detached/);
    }
  });

  for (const [kind, array] of Object.entries({
    'a pooled Buffer': Buffer.from('abcd'),
    'a part of a buffer': new Uint8Array(length).subarray(1),
    'shared memory': new Uint8Array(new SharedArrayBuffer(length)),
    'a resizable buffer': new Uint8Array(resizable(length)),
    "WebAssembly's memory": new Uint8Array(new WebAssembly.Memory({ initial: 1 }).buffer),
    'elements of no dtype': new Int16Array(length),
  })) {
    it(`copies ${kind}, and leaves it alone`, async () => {
      const count = array.fill(7).length;
      const taken = tensor(array, { transfer });
      array.fill(8);
      assert.deepEqual([array.length, valuesIn(await taken.data({ transfer })), valuesIn(array)], [count, [7], [8]]);
    });
  }

  it('leaves the array alone when it throws', () => {
    const array = filled(1);
    assert.throws(() => tensor(array, { transfer, shape: [3] }), RangeError);
    assert.throws(() => tensor(array, { transfer: 1 as never }), /transfer must be a boolean/);
    assert.equal(array.length, length);
  });
});

for (const method of ['data', 'dataSync'] as const) {
  const read = async (t: Tensor, options: Parameters<Tensor['data']>[0]) =>
    (await (t[method] as Tensor['data'])(options)) as Float32Array;

  describe(`${method}({ transfer: true })`, () => {
    it("hands over a result's memory, with nothing else in its buffer, and takes it again", async () => {
      noteAllocated(1 << 30);
      const earlier = ones([length + 1000]).neg();
      earlier.dataSync();
      earlier.dispose();
      const result = ones([1]).expand([length]).add(2);
      const buffer = bufferOf(result);
      const array = await read(result, { transfer });
      assert.equal(array.buffer, buffer);
      assert.throws(() => result.dataSync(), /after dispose/);
      for (let round = 0; round < 40; round++) ones([length]).dataSync();
      assert.deepEqual([valuesIn(array), valuesIn(new Float32Array(buffer)).filter(Boolean)], [[3], [3]]);
      assert.deepEqual([tensor(array, { transfer }).amin().item(), array.length], [3, 0]);
    });

    it('gives an input back only once its readers have run', async () => {
      for (const fn of [(x: Tensor) => x.neg(), compile((x: Tensor) => x.neg(), { backend: 'eager', pure: true })]) {
        for (let call = 0; call < 3; call++) fn(ones([length]).add(1));
        const x = tensor(filled(2), { transfer });
        const buffer = bufferOf(x);
        occupyQueue();
        const negated = fn(x);
        const array = (await read(x, { transfer })).fill(9);
        assert.deepEqual([array.buffer === buffer, valuesIn(await negated.data())], [true, [-2]]);
      }
    });

    it('copies what something else still needs', async () => {
      const path = join(scratchFolder(), 'saved.safetensors');
      const others: ((x: Tensor) => () => Promise<Iterable<number | bigint>>)[] = [
        (x) =>
          (
            (view) => () =>
              view.data()
          )(x.reshape([2, -1])),
        (x) =>
          (
            (reading) => () =>
              reading
          )(x.data()),
        (x) =>
          (
            (reading) => () =>
              reading
          )(x.data({ into: filled(0) })),
        (x) =>
          (
            (saving) => async () =>
              (await saving.then(() => loadSafetensors(path))).x.data()
          )(saveSafetensors(path, { x })),
      ];
      for (const start of others) {
        occupyQueue();
        const x = ones([length]).add(1);
        const finish = start(x);
        assert.deepEqual(valuesIn((await read(x, { transfer })).fill(9, 1)), [2, 9]);
        assert.deepEqual(valuesIn(await finish()), [2]);
      }
    });

    it('keeps the value before an update', async () => {
      const old = tensor(filled(2), { transfer });
      (await read(old.sliceScatter(ones([4]), { end: 4 }), { transfer })).fill(9);
      assert.deepEqual(valuesIn(await old.data()), [2]);
    });

    it('copies an input that state or an open trace may still be computed from', async () => {
      let total = ones([length]);
      const accumulate = compile((x: Tensor) => (total = total.add(x)).amax(), { backend: 'eager' });
      for (const expected of [3, 5, 7]) {
        const x = tensor(filled(2), { transfer });
        assert.equal(accumulate(x).item(), expected);
        (await read(x, { transfer })).fill(9);
      }
      const takesItsInput = async (x: Tensor) => {
        const negated = x.neg();
        (await read(x, { transfer })).fill(9);
        return negated;
      };
      const result = await compile(takesItsInput, { backend: 'eager' })(tensor(filled(2), { transfer }));
      assert.deepEqual(valuesIn(result.dataSync()), [-2]);
    });

    it('copies a constant that a pure function returns on every call', async () => {
      const f = compile((x: Tensor) => [x.neg(), tensor(filled(2))], { backend: 'eager', pure: true });
      for (let call = 0; call < 5; call++)
        assert.deepEqual(valuesIn((await read(f(ones([1]))[1], { transfer })).fill(9, 1)), [2, 9]);
    });

    it('leaves a failed run its inputs, so that its sound results stay sound', async () => {
      const x = tensor(filled(2), { transfer });
      const f = compile((y: Tensor, index: Tensor) => [y.indexSelect(0, index.neg()), y.neg()], { backend: 'eager' });
      occupyQueue();
      const [failed, sound] = f(x, tensor([5n]));
      assert.deepEqual(valuesIn(await read(x, { transfer })), [2]);
      await assert.rejects(failed.data(), /index -5 is out of range/);
      assert.deepEqual(valuesIn(await sound.data()), [-2]);
    });

    it('throws the fault of the run', async () => {
      const table = ones([2, length]);
      await assert.rejects(async () => read(table.indexSelect(0, tensor([-5n]).neg()), { transfer }), /out of range/);
    });
  });

  describe(`${method}({ into })`, () => {
    it('fills any view, and nothing beside it', async () => {
      for (const count of [0, 5, (9 << 20) + 4]) {
        for (const buffer of [new ArrayBuffer(count + 2), new SharedArrayBuffer(count + 2)]) {
          const into = new Uint8Array(buffer, 1, count) as Uint8Array<ArrayBuffer>;
          assert.equal(await read(ones([count]), { into, dtype: 'uint8' }), into);
          const all = new Uint8Array(buffer);
          assert.deepEqual([all[0], into.indexOf(0), all.at(-1)], [0, -1, 0]);
        }
      }
      const strided = tensor([1, 2, 3, 4], { shape: [2, 2], dtype: 'bfloat16' }).transpose(0, 1);
      assert.deepEqual([...(await read(strided, { into: filled(0, 4) }))], [1, 3, 2, 4]);
    });

    it('refuses a wrong array, and keeps the tensor', async () => {
      const x = ones([4]);
      await assert.rejects(read(x, { into: filled(0, 5), transfer }), /into has 5 elements, and float32\[4\] has 4/);
      await assert.rejects(read(x, { into: new Int32Array(4), transfer }), /into must be a Float32Array/);
      await assert.rejects(read(x, filled(0, 4) as never), /pass \{ into: array \}/);
      await assert.rejects(read(x, { out: 1 } as never), /has no option "out"/);
      assert.deepEqual(x.toArray(), [1, 1, 1, 1]);
    });
  });
}

describe('an array that is being read into', () => {
  it('may be detached or shrunk, which rejects', async () => {
    const buffer = resizable(4 * length);
    for (const [into, spoil] of [
      [filled(0), detach],
      [new Float32Array(buffer), () => buffer.resize(8)],
    ] as const) {
      occupyQueue();
      const reading = ones([length]).data({ into });
      spoil(into);
      await assert.rejects(reading, /data: into has [02] elements/);
    }
  });
});

describe('a disposed result', () => {
  before(() => noteAllocated(1 << 30));
  const resultOf = (value: number) =>
    ones([1])
      .expand([4 * length])
      .mul(value);

  it('serves the next call at once', () => {
    const first = resultOf(1);
    const buffer = bufferOf(first);
    first.dataSync();
    first.dispose();
    assert.equal(bufferOf(resultOf(2)), buffer);
  });

  it('stays for a trace that has yet to run, and for a pure function that returns it again', () => {
    const disposing = compile((x: Tensor) => [x.neg(), x.dispose()] as const, { backend: 'eager' });
    assert.deepEqual(valuesIn(disposing(resultOf(2))[0].dataSync()), [-2]);
    const f = compile((x: Tensor) => [x.neg(), tensor(filled(2, 4 * length))], { backend: 'eager', pure: true });
    for (let call = 0; call < 5; call++) {
      const [, constant] = f(ones([1]));
      assert.equal(constant.dataSync()[0], 2);
      constant.dispose();
    }
  });

  it('stays for its reads, its views and the escapes that are computed from it', async () => {
    const escaped: Tensor[] = [];
    const f = compile((x: Tensor) => (escaped.push(x.neg()), escaped.push(escaped[0].neg()), escaped[1].abs()), {
      backend: 'eager',
    });
    const [read, viewed, input] = [1, 2, 3].map(resultOf);
    const view = viewed.reshape([2, -1]);
    f(input).dataSync();
    input.dispose();
    escaped[0].dataSync();
    occupyQueue();
    const reading = read.data();
    for (const each of [read, viewed, escaped[0]]) each.dispose();
    for (let round = 0; round < 4; round++) tensor(filled(9, 4 * length));
    assert.deepEqual([await reading, view.dataSync(), escaped[1].dataSync()].map(valuesIn), [[1], [2], [3]]);
  });
});

describe('forced collections', () => {
  const count = async (call: string, env?: NodeJS.ProcessEnv) =>
    (
      await resultOfChild<{ forced: number }>(
        `const vm = (await import('node:vm')).default, { runInNewContext } = vm;
        let forced = 0, array = new Float32Array(1 << 20);
        vm.runInNewContext = (code) => (options) => (forced++, runInNewContext(code)(options));
        (await import('node:module')).syncBuiltinESMExports();
        for (let i = 0; i < 80; i++) { ${call} }
        console.log(JSON.stringify({ forced }));`,
        env,
      )
    ).forced;

  it('serve copied arrays, but not transferred ones, and can be turned off', async () => {
    const copying = 'tf.tensor(array).neg().dataSync();';
    const transferring = `const x = tf.tensor(array, { transfer: true });
      x.neg().dataSync({ transfer: true }), (array = x.dataSync({ transfer: true }));`;
    assert.ok((await count(copying)) > 0);
    assert.deepEqual([await count(transferring), await count(copying, { TRACEFUSE_FORCE_GC: '0' })], [0, 0]);
  });
});
