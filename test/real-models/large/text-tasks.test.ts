// scripts/make-text-task-fixtures.py stored the results. The last text is longer than the models, and has several windows.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import {
  loadEmbedder,
  loadMaskFiller,
  loadQuestionAnswerer,
  loadTextClassifier,
  loadTokenClassifier,
} from '../../../lib/models/index.js';
import type { ModelOptions, ModelStats } from '../../../lib/models/index.js';
import { assertRowsClose, fixturePath, floats, readFixture } from '../../models/fixtures.js';
import { assertSameResults } from '../../models/text-task-fixtures.js';
import type { TaskResults } from '../../models/text-task-fixtures.js';
import { orSkip } from '../network.js';

type Stored = Pick<TaskResults, 'labels' | 'entities' | 'answers'> & {
  texts: string[];
  masked: string[];
  question: string;
  vectors: string;
  fillings: Record<string, TaskResults['fillings']>;
};

const stored = readFixture<Stored>('../encoders/real-text-tasks.json');
const texts = [...stored.texts, readFileSync(fixturePath('../decoders/passage.txt'), 'utf8')];

/** `check` gets the warm model. In 8 bits, `isExact` is false. */
function matches<Model extends { warmup(): Promise<void>; stats(): ModelStats; dispose(): void }>(
  name: string,
  load: (name: string, options: ModelOptions) => Promise<Model>,
  check: (model: Model, isExact: boolean) => Promise<void>,
  precisions: readonly ModelOptions['quantize'][] = [undefined, 'w8a8'],
): void {
  for (const quantize of precisions) {
    it(`${name} gives the results of Python in ${quantize ?? 'float32'}, from one graph`, async function () {
      const model = await orSkip(this, load(name, { quantize }));
      await model.warmup();
      await check(model, quantize === undefined);
      const { compiles, eagerRuns, graphBreaks } = model.stats();
      assert.deepEqual([compiles, eagerRuns, graphBreaks], [1, 0, 0]);
      model.dispose();
    });
  }
}

const tolerance = (isExact: boolean): number => (isExact ? 1e-3 : 0.05);

describe('real models of the text tasks', () => {
  matches('sentence-transformers/all-mpnet-base-v2', loadEmbedder, async (model, isExact) => {
    assertRowsClose(await model.embed(texts), floats(stored.vectors), isExact ? 1e-5 : 0.02);
  });

  matches('distilbert/distilbert-base-uncased-finetuned-sst-2-english', loadTextClassifier, async (model, isExact) => {
    assertSameResults(await model.classify(texts, { topK: 2 }), stored.labels, tolerance(isExact));
  });

  matches('dslim/bert-base-NER', loadTokenClassifier, async (model, isExact) => {
    // Some of the long text's names are close calls, which rounding may turn.
    const chosen = isExact ? texts : stored.texts;
    const found = await Promise.all(chosen.map((text) => model.tag(text)));
    assertSameResults(found, stored.entities.slice(0, chosen.length), tolerance(isExact));
  });

  matches('distilbert/distilbert-base-cased-distilled-squad', loadQuestionAnswerer, async (model, isExact) => {
    // The short texts hold no answer.
    const from = isExact ? 0 : -1;
    const found = await Promise.all(texts.slice(from).map((text) => model.answer(stored.question, text)));
    assertSameResults(found, stored.answers.slice(from), tolerance(isExact));
  });

  Object.entries(stored.fillings).forEach(([name, fillings], at) => {
    matches(
      name,
      loadMaskFiller,
      async (model, isExact) => {
        const hidden = stored.masked.map((text) => text.replaceAll('_', model.maskToken));
        if (!isExact)
          return assertSameResults(await model.fill(hidden[0], { topK: 1 }), fillings[0][0].slice(0, 1), 0.05);
        assertSameResults(await Promise.all(hidden.map((text) => model.fillAll(text, { topK: 3 }))), fillings, 1e-3);
      },
      at === 0 ? undefined : [undefined],
    );
  });
});
