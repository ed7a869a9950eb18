import assert from 'node:assert/strict';
import { assertSameResults, labels, masked, texts, withHead } from '../models/text-task-fixtures.js';
import type { Head, TaskResults } from '../models/text-task-fixtures.js';
import { resultsOf } from '../models/tiny-models.js';
import { runCommand } from './run-command.js';

const stored = resultsOf<TaskResults>('distilbert');

async function printed(command: string, head: Head, args: string[], input?: string): Promise<unknown[]> {
  const { status, stdout, stderr } = await runCommand([command, '-m', withHead('distilbert', head), ...args], input);
  assert.equal(status, 0, stderr);
  return stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

describe('the commands of the text tasks', () => {
  it('print a line for each text', async () => {
    const hidden = masked[1].replaceAll('_', '[MASK]');
    const found = await Promise.all([
      printed('classify-text', 'SequenceClassification', ['-k', '3', ...texts]),
      printed('zero-shot', 'SequenceClassification', [
        ...labels.flatMap((label) => ['-l', label]),
        '--template',
        'a {}',
        texts[0],
      ]),
      printed('tag', 'TokenClassification', [], texts.join('\n')),
      printed('answer', 'QuestionAnswering', ['the fox?', texts[0], '']),
      printed('fill', 'MaskedLM', ['-k', '3', hidden]),
    ]);
    assertSameResults(found, [
      texts.map((text, at) => ({ text, labels: stored.labels[at] })),
      [{ text: texts[0], labels: stored.zeroShot[0] }],
      texts.map((text, at) => ({ text, entities: stored.entities[at] })),
      [
        { text: texts[0], answer: stored.answers[0] },
        { text: '', answer: null },
      ],
      [{ text: hidden, masks: stored.fillings[1] }],
    ]);
  });

  it('refuse a wrong command line with status 2', async () => {
    const [noLabel, noQuestion] = await Promise.all([runCommand(['zero-shot', 'a']), runCommand(['answer'])]);
    assert.deepEqual([noLabel.status, noQuestion.status], [2, 2]);
    assert.match(noLabel.stderr, /no --label was given/);
    assert.match(noQuestion.stderr, /no question was given/);
  });
});
