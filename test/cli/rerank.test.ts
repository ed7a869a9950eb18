import assert from 'node:assert/strict';
import { fixture, passages, query, readResults } from '../models/encoder-fixtures.js';
import { assertRowsClose, floats } from '../models/fixtures.js';
import { runCommand } from './run-command.js';

const model = ['--model', fixture('tiny-roberta')];
const expected = Array.from(floats(readResults('tiny.json').text['tiny-roberta'].logits), (logit, index) => ({
  index,
  score: 1 / (1 + Math.exp(-logit)),
})).sort((first, second) => second.score - first.score);

describe('tracefuse rerank', () => {
  it('prints the texts of the command line or of standard input, best first', async () => {
    const outcomes = await Promise.all([
      runCommand(['rerank', ...model, query, ...passages]),
      runCommand(['rerank', ...model, '-k', '2', query], passages.join('\n')),
    ]);
    outcomes.forEach(({ status, stdout, stderr }, at) => {
      assert.equal(status, 0, stderr);
      const rows = stdout
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line));
      const best = expected.slice(0, [4, 2][at]);
      assert.deepEqual(
        rows.map(({ index, text }) => [index, text]),
        best.map(({ index }) => [index, passages[index]]),
      );
      assertRowsClose(
        [rows.map(({ score }) => score)],
        best.map(({ score }) => score),
      );
    });
  });

  it('refuses a wrong command line with status 2', async () => {
    const [noQuery, wrongCount] = await Promise.all([runCommand(['rerank']), runCommand(['rerank', '-k', '0', query])]);
    assert.deepEqual([noQuery.status, wrongCount.status], [2, 2]);
    assert.match(noQuery.stderr, /no query was given/);
    assert.match(wrongCount.stderr, /--top-k takes a positive whole number, not "0"/);
  });
});
