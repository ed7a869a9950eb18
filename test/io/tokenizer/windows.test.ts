// scripts/make-registry-fixtures.py stored Python's results.
import assert from 'node:assert/strict';
import { loadTokenizer } from '../../../lib/models/index.js';
import type { ChatMessage, Encoding } from '../../../lib/models/index.js';
import { editedModel } from '../../models/edited-model.js';
import { fixturePath, readFixture, tinyBert } from '../../models/fixtures.js';

const stored = readFixture<{
  windows: { fixture: string; texts: [string, string]; side: string; addSpecialTokens: boolean; windows: Encoding[] }[];
  messages: ChatMessage[];
  chats: { addGenerationPrompt: boolean; text: string; ids: number[] }[];
  vocabulary: Record<string, number>;
}>('windows.json');

const llama = fixturePath('../decoders/tiny-llama');

describe('the tokenizer', () => {
  it("gives Python's windows, with their offsets, words and texts", async () => {
    for (const { fixture, texts, side, addSpecialTokens, windows } of stored.windows) {
      const edits = { 'tokenizer_config.json': { truncation_side: side } };
      const tokenizer = await loadTokenizer(editedModel(edits, fixturePath(`../${fixture}`)));
      const [input, options] = [texts.length > 1 ? texts : texts[0], { maxLength: 16, addSpecialTokens }];
      assert.ok(windows.length > 1);
      assert.deepEqual(await tokenizer.encodeWindows(input, { ...options, stride: 3 }), windows);
      const details = { offsets: true, wordIds: true, sequenceIds: true };
      assert.deepEqual(tokenizer.encode(input, { ...options, ...details }), windows[0]);
    }
  });

  it('gives an empty text one window, and refuses windows that would not advance or not end', async () => {
    const tokenizer = await loadTokenizer(tinyBert);
    assert.equal((await tokenizer.encodeWindows('')).length, 1);
    await assert.rejects(tokenizer.encodeWindows('a a a', { maxLength: 4, stride: 2 }), /room for 2 tokens/);
    await assert.rejects(tokenizer.encodeWindows(['a a a', 'a'], { maxLength: 5 }), /beside the 3 of the first text/);
    await assert.rejects(tokenizer.encodeWindows('a', { stride: -1 }), /stride must not be negative/);
    await assert.rejects(
      tokenizer.encodeWindows('a '.repeat(5000), { maxLength: 2002, stride: 1999 }),
      /over the limit/,
    );
  });

  it("has Python's vocabulary", async () => {
    const tokenizer = await loadTokenizer(fixturePath('../encoders/tiny-bert'));
    const { vocabulary } = stored;
    assert.deepEqual(Object.fromEntries(tokenizer.vocabulary()), vocabulary);
    assert.equal(tokenizer.vocabularySize, Object.keys(vocabulary).length);
    assert.deepEqual([tokenizer.tokenToId('fox'), tokenizer.tokenToId('wolf')], [vocabulary.fox, undefined]);
    assert.deepEqual([tokenizer.idToToken(vocabulary.fox), tokenizer.idToToken(999)], ['fox', undefined]);
  });

  it('lays a chat out as Python does, and keeps a message that spells a control token as text', async () => {
    const tokenizer = await loadTokenizer(llama);
    for (const { addGenerationPrompt, text, ids } of stored.chats) {
      assert.equal(tokenizer.applyChatTemplate(stored.messages, { addGenerationPrompt, tokenize: false }), text);
      assert.deepEqual(tokenizer.applyChatTemplate(stored.messages, { addGenerationPrompt }), ids);
    }
    const content = tokenizer.namedTokens.eos_token;
    const ends = (allowControlTokens?: boolean) =>
      tokenizer
        .applyChatTemplate([{ role: 'user', content }], { allowControlTokens })
        .filter((id) => id === tokenizer.tokenToId(content)).length;
    assert.equal(ends(true), ends() + 1);
  });

  it('loads with no chat template, or a damaged one, and says so when it is asked for a chat', async () => {
    const plain = await loadTokenizer(tinyBert);
    assert.throws(() => plain.applyChatTemplate(stored.messages), /has no chat template/);
    const damaged = await loadTokenizer(editedModel({ 'chat_template.jinja': Uint8Array.of(0xe9, 0x20) }, llama));
    assert.throws(() => damaged.applyChatTemplate(stored.messages), /chat_template.jinja: is not text in UTF-8/);
  });
});
