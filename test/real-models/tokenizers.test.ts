import { loadTokenizer } from '../../lib/models/index.js';
import { assertSameTokens, readFixture } from '../models/fixtures.js';
import type { StoredTokens } from '../models/fixtures.js';
import { orSkip } from './network.js';

describe('real tokenizers', () => {
  for (const [model, tokens] of Object.entries(readFixture<Record<string, StoredTokens>>('tokenizers.json'))) {
    it(`give Python's tokens for ${model}`, async function () {
      assertSameTokens(await orSkip(this, loadTokenizer(model)), tokens);
    });
  }
});
