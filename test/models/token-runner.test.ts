import assert from 'node:assert/strict';
import { encodePacked } from '../../lib/models/blocks/encoder.js';
import { QueueFullError } from '../../lib/models/index.js';
import { loadModel } from '../../lib/models/load.js';
import { loadTextModel } from '../../lib/models/text/token-runner.js';
import { loadWeights } from '../../lib/models/weights.js';
import { tensor } from '../../lib/index.js';
import { assertRowsClose, tinyBert } from './fixtures.js';

describe('a task with a result for each token', () => {
  it('runs the windows of a text, and has its place in the queue while it finds them', () =>
    loadModel('loadEmbedder', tinyBert, { maxQueue: 1 }, async (checkpoint) => {
      const { textEncoder } = checkpoint.architecture;
      const encoder = textEncoder.create(checkpoint.config);
      const { tokenizer, runner } = await loadTextModel(checkpoint, {
        op: 'tag',
        name: 'tagger',
        encoder,
        forward: (tokens) => encodePacked(encoder, tokens),
        perToken: true,
        loadWeights: () => loadWeights(encoder, checkpoint, textEncoder),
      });
      const run = (stride: number, signal?: AbortSignal) =>
        runner.run((left) => tokenizer.windowsFor('tag', 'the fox '.repeat(6), { maxLength: 7, stride }, left), signal);

      const [results] = await Promise.all([run(1), assert.rejects(run(1), QueueFullError)]);
      assert.equal(results.length, 3);
      for (const { values, encoding } of results) {
        const ids = tensor([encoding.ids], { dtype: 'int64' });
        assertRowsClose([values], await encoder.forward(ids, ids.ge(0)).data('float32'));
      }
      await assert.rejects(run(5), /tag: a window has room for 5 tokens/);
      const controller = new AbortController();
      const aborted = run(1, controller.signal);
      controller.abort();
      await assert.rejects(aborted, { name: 'AbortError' });
      assert.equal(runner.stats().pendingCalls, 0);
    }));
});
