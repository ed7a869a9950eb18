import assert from 'node:assert/strict';
import { collectAll } from '../../lib/runtime/collect.js';
import { noteAllocated } from '../../lib/runtime/heap.js';
import { allocateForCall } from '../../lib/runtime/buffer-pool.js';
import { resultOfChild } from '../support/child.js';

/** Tensors of 2 MB, and enough of them for pooling to start. */
const prelude = `
  const length = 1 << 19, base = tf.zeros([length]);
  const churn = (count) => { for (let i = 0; i < count; i++) base.add(-1).slice(0, 0, 1).dataSync(); };
  const isAll = (values, value) => values.every((each) => each === value);
  churn(80);`;

describe('pooled buffers', () => {
  it('serve a stream of large inputs and results, even in a synchronous loop', async () => {
    const { made, sound } = await resultOfChild<{ made: number; sound: boolean }>(`${prelude}
      const allocate = Buffer.allocUnsafeSlow, data = new Float32Array(length);
      let made = 0, sound = true;
      Buffer.allocUnsafeSlow = (bytes) => (made++, allocate(bytes));
      for (let i = 0; i < 300; i++) sound &&= tf.tensor(data.fill(i)).add(1).amin().item() === i + 1;
      console.log(JSON.stringify({ made, sound }));`);
    assert.ok(sound);
    assert.ok(made < 150, `${made} buffers for 600 tensors`);
  });

  it('stay with whatever still needs them: tensors, views, old values, reads and queued jobs', async () => {
    const { sound } = await resultOfChild<{ sound: boolean[] }>(`${prelude}
      const part = (value) => base.add(value).slice(0, 16, length);
      const whole = base.add(1), view = part(2), old = base.add(3);
      old.sliceScatter(tf.zeros([4]), { end: 4 });
      const slow = tf.ones([768, 768]);
      slow.matmul(slow).matmul(slow);
      // Only a read, or a job, holds these: through a part of the buffer.
      const reading = part(4).data(), queued = part(5).amin();
      for (let i = 0; i < 100; i++) tf.tensor(new Float32Array(length));
      churn(200);
      const values = [whole.dataSync(), view.dataSync(), old.dataSync(), await reading, queued.dataSync()];
      console.log(JSON.stringify({ sound: values.map((each, at) => isAll(each, at + 1)) }));`);
    assert.deepEqual(sound, Array(5).fill(true));
  });

  it('are used again once no part of them is held, and not before', () => {
    noteAllocated(1 << 30);
    const bytes = 3 << 20;
    const partOfNew = () => allocateForCall(bytes).subarray(16).subarray(16);
    const bufferOfNew = () => allocateForCall(bytes).buffer;
    const [held, dropped] = [partOfNew(), bufferOfNew()];
    collectAll();
    const later = Array.from({ length: 30 }, partOfNew).map(({ buffer }) => buffer);
    assert.ok(later.includes(dropped) && !later.includes(held.buffer));
  });
});
