import { loadGenerator } from '../../lib/models/index.js';
import type { TextGenerator } from '../../lib/models/index.js';
import { agreesWithTransformers, readResults } from '../decoders/fixtures.js';
import { orSkip } from './network.js';

for (const model of ['openai-community/gpt2', 'HuggingFaceTB/SmolLM2-135M-Instruct']) {
  describe(model, () => {
    let generator: TextGenerator;
    before(async function () {
      generator = await orSkip(this, loadGenerator(model));
    });
    after(() => generator?.dispose());

    agreesWithTransformers(() => generator, readResults(model.split('/')[1].toLowerCase()));
  });
}
