import assert from 'node:assert/strict';
import fc from 'fast-check';
import type { Tokenizer } from '../../../lib/models/index.js';
import { load } from './cases.js';
import type { Case } from './cases.js';

const token = (id: number, content: string, flags = {}) => ({
  id,
  content,
  special: true,
  normalized: false,
  ...flags,
});

/** Every other part, from the second on, is a user's. */
function encodeParts(tokenizer: Tokenizer, parts: readonly string[], alsoControl?: (content: string) => boolean) {
  const ends = parts.map((_, at) => parts.slice(0, at + 1).join('').length);
  const plain = parts.flatMap((_, at) => (at % 2 === 1 ? [[ends[at - 1], ends[at]] as const] : []));
  return tokenizer.encodePrompt('generate', parts.join(''), {
    addSpecialTokens: false,
    limit: 999,
    plain,
    alsoControl,
  });
}

describe("control tokens in users' text", () => {
  const llama = { 'tokenizer_config.json': { tokenizer_class: 'LlamaTokenizer' } };
  const kinds: Record<string, Case> = {
    'byte-level BPE': { base: 'byte BPE' },
    'BPE that has the token as a word': {
      base: 'byte BPE',
      model: { ignore_merges: true },
      parts: { pre_tokenizer: null },
    },
    'Metaspace with a prefix for the first word only': { base: 'Llama', files: llama },
    'Unigram, which has the token as a piece': { base: 'Unigram' },
    'a token that strips spaces': {
      base: 'Llama',
      parts: { added_tokens: [token(2, '</s>', { rstrip: true, lstrip: true })] },
    },
    'a token that is found after normalizing': {
      base: 'BPE',
      parts: { normalizer: { type: 'Lowercase' }, added_tokens: [token(2, '</s>', { normalized: true })] },
    },
  };

  for (const [name, files] of Object.entries(kinds)) {
    it(`stay text, and other text keeps its ids, with ${name}`, async () => {
      const tokenizer = await load(files);
      const message = fc.array(fc.constantFrom('</s>', '</S>', 's>', '</', ' ', 'go', '😀', '\n'), { maxLength: 5 });
      const property = fc.asyncProperty(message, message, async (first, second) => {
        const parts = ['😀 go</s>', first.join(''), '</s>the </', second.join(''), ' fox</s>'];
        const ids = await encodeParts(tokenizer, parts);
        assert.equal(ids.filter((id) => id === 2).length, 3);
        const whole = tokenizer.encode(parts.join('')).ids;
        if (whole.filter((id) => id === 2).length === 3) assert.deepEqual(ids, whole);
      });
      await fc.assert(property, { seed: 1, numRuns: 40 });
    });
  }

  it('get the ids that they would have if they were no tokens, with no second prefix', async () => {
    const tokenizer = await load({ base: 'Llama', files: llama });
    const settings = { tokenizer_class: 'LlamaTokenizer', split_special_tokens: true, add_prefix_space: false };
    const asText = await load({ base: 'Llama', files: { 'tokenizer_config.json': settings } });
    const ids = await encodeParts(tokenizer, ['<s>g', 'o on</s>g', 'o</s>']);
    assert.deepEqual(ids, [0, ...asText.encode('go on</s>go').ids, 2]);
  });

  it('include the added tokens that the caller names, and no others', async () => {
    const added = ['<user>', '<table>'].map((content) => token(0, content, { special: false }));
    const tokenizer = await load({
      base: 'byte BPE',
      parts: { added_tokens: added.map((each, id) => ({ ...each, id })) },
    });
    const [user, table] = tokenizer.encode('<user><table>').ids;
    const ids = await encodeParts(tokenizer, ['<user>', '<user><table>'], (content) => content === '<user>');
    assert.deepEqual(ids, [user, ...tokenizer.encode('<').ids, ...tokenizer.encode('user>').ids, table]);
  });
});
