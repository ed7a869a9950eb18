import assert from 'node:assert/strict';
import { resultOfChild } from '../support/child.js';

describe('a tensor that escapes, and is kept but never needed', () => {
  it('stops holding the inputs of its call, and no other becomes an output', async () => {
    const { lazy, outputs, last } = await resultOfChild<{ lazy: number; outputs: number; last: number }>(`
      const [log, data] = [[], new Float32Array(1 << 16).fill(1)];
      let outputs;
      const backend = (graph) => (inputs) => { const results = graph.run(inputs); outputs = results.length; return results; };
      const f = tf.compile((x) => { const mean = x.neg().abs().mean(); log.push(mean); return mean.add(1).neg(); }, { backend });
      for (let call = 0; call < 1500; call++) f(tf.tensor(data)).item();
      const lazy = log.filter(({ view }) => view === undefined).length;
      console.log(JSON.stringify({ lazy, outputs, last: log.at(-1).item() + log[0].item() }));`);
    assert.ok(lazy < 750, `${lazy} of 1,500 hold their inputs`);
    assert.deepEqual([outputs, last], [2, 2]);
  });
});
