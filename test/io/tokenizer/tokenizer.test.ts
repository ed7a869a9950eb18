import assert from 'node:assert/strict';
import fc from 'fast-check';
import { keptTokens, maxReadLength } from '../../../lib/io/tokenizer/truncation.js';
import { loadTokenizer } from '../../../lib/models/index.js';
import type { Tokenizer } from '../../../lib/models/index.js';
import { editedModel } from '../../models/edited-model.js';
import { fixture } from '../../models/encoder-fixtures.js';
import { assertSameTokens, texts, tinyBert, tinyResults } from '../../models/fixtures.js';
import { bases, load } from './cases.js';

describe('the tokenizer', () => {
  let tokenizer: Tokenizer;
  before(async () => {
    tokenizer = await loadTokenizer(tinyBert);
  });

  it("gives Python's tokens for awkward texts and pairs", () => {
    assertSameTokens(tokenizer, tinyResults.tokens);
  });

  it('pads a batch as transformers does', () => {
    const { ids, mask, typeIds } = tokenizer.encodeBatch([
      ['the quick fox', 'the lazy dog and the fox'],
      ['a', 'dog'],
    ]);
    assert.deepEqual({ ids: ids.toArray(), mask: mask.toArray(), typeIds: typeIds.toArray() }, tinyResults.batch);
    assert.equal(ids.dtype, 'int64');
    assert.deepEqual(tokenizer.encodeBatch([]).ids.shape, [0, 0]);
  });

  it('reads a lone surrogate as the replacement character', () => {
    assert.deepEqual(tokenizer.encode('fo\ud83dx \udc00dog'), tokenizer.encode('fo\ufffdx \ufffddog'));
  });

  it('truncates to the start of the whole encoding, and keeps the closing token', () => {
    const part = fc.tuple(fc.constantFrom(...texts.filter((text) => text.length < 200), ' '), fc.nat(40));
    const property = fc.property(
      fc.array(part, { maxLength: 8 }),
      fc.integer({ min: 2, max: 300 }),
      (parts, maxLength) => {
        const text = parts.map(([unit, count]) => unit.repeat(count)).join('');
        const whole = tokenizer.encode(text, { maxLength: Infinity }).ids;
        const expected = [...whole.slice(0, -1).slice(0, maxLength - 1), whole.at(-1)];
        assert.deepEqual(tokenizer.encode(text, { maxLength }).ids, expected);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('truncates to the start of the whole encoding where the end of a word changes its first tokens', async () => {
    const vocab = [
      ['<unk>', 0],
      ['a', -9],
      ['aa', -1],
      ['b', -1],
      ['ba', -1],
    ];
    const unigram = await load({ base: 'Unigram', model: { vocab, unk_id: 0 }, parts: { pre_tokenizer: null } });
    for (const length of [5000, 5001]) {
      const text = `b${'a'.repeat(length)}`;
      assert.deepEqual(unigram.encode(text, { maxLength: 2 }).ids, [length % 2 === 0 ? 3 : 4, 2]);
    }
  });

  it('gives the odd token of a pair to the longer text, however long both are', () => {
    const [shorter, longer] = ['a '.repeat(5000), 'dog '.repeat(5001)];
    const firstLength = (pair: [string, string]) => tokenizer.encode(pair, { maxLength: 10 }).typeIds.indexOf(1) - 2;
    assert.deepEqual([firstLength([longer, shorter]), firstLength([shorter, longer])], [4, 3]);
  });

  it('reads only the start of a long text, but drops nothing behind a long gap', async () => {
    assert.ok(keptTokens('encode', 'word '.repeat(1e6), 256, {}).next().value.text.length < 5000);
    assert.deepEqual(tokenizer.encode('fox '.repeat(maxReadLength)), tokenizer.encode('fox '.repeat(100)));
    assert.deepEqual(await tokenizer.encodeAsync(`${' '.repeat(300_000)}fox`), tokenizer.encode('fox'));
    assert.deepEqual(tokenizer.encode(`a${'\u0301\u0316'.repeat(1e5)}`), tokenizer.encode('a'));
  });

  it('refuses a text whose tokens lie past the limit', () => {
    const text = `${' '.repeat(maxReadLength)}fox`;
    const refusal = /RangeError: encode: a text of 2097155 UTF-16 code units is too long/;
    assert.throws(() => keptTokens('encode', text, Infinity, {}).next(), refusal);
    const reading = keptTokens('encode', text, 8, {});
    let read = 0;
    assert.throws(() => {
      for (;;) read = reading.next().value.text.length;
    }, refusal);
    assert.equal(read, maxReadLength);
  });

  it('gives offsets that slice the text', async () => {
    const text = '😀 The \ud83d fox';
    const { offsets } = await tokenizer.encodeAsync(text, { offsets: true });
    assert.deepEqual(
      offsets?.map(([start, end]) => text.slice(start, end)),
      ['', '😀', 'The', 'fox', ''],
    );
    assert.deepEqual(Object.keys(tokenizer.encode(text)), ['ids', 'typeIds']);
  });

  it('decodes what encodeBatch gives', () => {
    const { ids } = tokenizer.encodeBatch(['the lazy dog', 'a fox']);
    const options = { skipSpecialTokens: true };
    const rows = [ids.select(0, 1), ids.slice(0, 1, 2), ids.select(0, 1).dataSync(), ids.toArray()[1]];
    assert.deepEqual(
      rows.map((row) => tokenizer.decode(row, options)),
      ['a fox', 'a fox', 'a fox', 'a fox'],
    );
    assert.throws(() => tokenizer.decode(ids), /takes one text, not \[2, 5\]/);
    assert.throws(() => tokenizer.decode([1.5]), /the ids must hold integers, not 1.5/);
  });

  it('finds the tables whatever they hold, and beside others of the same names', async () => {
    const tokens = ['[UNK]', ']', '}', '"', '\\', '__proto__', '"merges":['];
    const vocab = Object.fromEntries(tokens.map((token, id) => [token, id]));
    const parts = {
      added_tokens: [],
      pre_tokenizer: { type: 'WhitespaceSplit' },
      model: { type: 'WordLevel', vocab, unk_token: '[UNK]' },
    };
    for (const decoy of [{}, { vocab: { a: 0 } }, { merges: [] }]) {
      const read = await load({ base: null, files: { 'tokenizer.json': { padding: decoy, ...parts } } });
      const { ids } = read.encode(tokens.join(' '));
      assert.deepEqual([ids, read.decode(ids)], [[...tokens.keys()], tokens.join(' ')]);
    }
  });

  it('reads vocab.txt with a byte order mark and CRLF, or in UTF-16', async () => {
    const text = '\ufeff[UNK]\r\n[CLS]\r\n[SEP]\r\nfox\r\n';
    for (const bytes of [Buffer.from(text), Buffer.from(text, 'utf16le')]) {
      const files = { 'vocab.txt': bytes, 'tokenizer_config.json': { tokenizer_class: 'BertTokenizer' } };
      assert.deepEqual((await load({ base: null, files })).encode('Fox dog').ids, [1, 3, 0, 2]);
    }
  });

  it('decodes', () => {
    const { ids } = tokenizer.encode('The lazy foxing');
    assert.equal(tokenizer.decode(ids), '[CLS] the lazy foxing [SEP]');
    assert.equal(tokenizer.decode(ids, { skipSpecialTokens: true }), 'the lazy foxing');
    assert.equal(tokenizer.decode([]), '');
  });

  it("takes its length from sentence-transformers' file, then from transformers', never from tokenizer.json", async () => {
    const truncation = { max_length: 5, strategy: 'LongestFirst', stride: 0 };
    const lengthWith = async (edits: Parameters<typeof editedModel>[0]): Promise<number> =>
      (await loadTokenizer(editedModel({ 'tokenizer.json': { truncation }, ...edits }))).maxLength;
    assert.equal(await lengthWith({ 'sentence_bert_config.json': { max_seq_length: 9 } }), 9);
    assert.equal(await lengthWith({}), 48);
    assert.equal(await lengthWith({ 'tokenizer_config.json': { model_max_length: 1e30 } }), Infinity);
    const fromPython = '{"model_max_length": Infinity, "unused": [NaN, -Infinity, "NaN"]}';
    assert.equal(await lengthWith({ 'tokenizer_config.json': fromPython }), Infinity);
    assert.equal(await lengthWith({ 'tokenizer_config.json': null }), Infinity);
  });

  it("lowers the case when sentence-transformers' file says so", async () => {
    const cased = { 'tokenizer_config.json': { do_lower_case: false } };
    const lowering = await loadTokenizer(
      editedModel({ ...cased, 'sentence_bert_config.json': { do_lower_case: true } }),
    );
    assert.deepEqual(lowering.encode('FOX'), tokenizer.encode('fox'));
    assert.notDeepEqual((await loadTokenizer(editedModel(cased))).encode('FOX'), tokenizer.encode('fox'));
  });

  it("puts the settings of tokenizer_config.json over tokenizer.json's, where AutoTokenizer does", async () => {
    const cases = [
      ['tiny-bert', {}, [2, 11, 11, 11, 1, 3]],
      ['tiny-bert', { do_lower_case: false }, [2, 1, 1, 11, 1, 3]],
      ['tiny-bert', { strip_accents: false }, [2, 11, 1, 11, 1, 3]],
      ['tiny-bert', { tokenize_chinese_chars: false }, [2, 11, 11, 1, 3]],
      ['tiny-bert', { do_lower_case: false, tokenizer_class: 'PreTrainedTokenizerFast' }, [2, 11, 11, 11, 1, 3]],
      ['tiny-roberta', {}, [0, 37, 225, 132, 99, 225, 69, 166, 102, 107, 2]],
      ['tiny-roberta', { add_prefix_space: true }, [0, 225, 37, 225, 132, 99, 225, 69, 166, 102, 107, 2]],
      [
        'tiny-roberta',
        { add_prefix_space: true, tokenizer_class: 'PreTrainedTokenizerFast' },
        [0, 37, 225, 132, 99, 225, 69, 166, 102, 107, 2],
      ],
    ] as const;
    for (const [name, settings, ids] of cases) {
      const edited = await loadTokenizer(editedModel({ 'tokenizer_config.json': settings }, fixture(name)));
      assert.deepEqual(edited.encode('A á a天').ids, ids);
    }
  });

  it('refuses bad arguments and files by name', async () => {
    assert.throws(() => tokenizer.encode(null as never), /encode: expected a string or a pair of strings, not null/);
    assert.throws(() => tokenizer.encode(['a', 'b'], { maxLength: 2 }), /no room for 3 special tokens/);
    assert.throws(() => tokenizer.encodeBatch('a' as never), /encodeBatch: expected an array/);
    assert.throws(() => tokenizer.decode([1e6]), /no token has the id 1000000/);
    await assert.rejects(loadTokenizer(editedModel({ 'tokenizer.json': null })), /has no tokenizer.json/);
    await assert.rejects(loadTokenizer(editedModel({ 'tokenizer.json': '{}' })), /tokenizer.json: is not a tokenizer/);
  });

  it('refuses by name what is not known to equal Python', async () => {
    const settings = (fields: object) => ({ files: { 'tokenizer_config.json': fields } });
    const unknown = { SpecialToken: { id: 'x', type_id: 0 } };
    const refusals = [
      [{ parts: { normalizer: { type: 'Sequence', normalizers: [{ type: 'Rot13' }] } } }, /normalizer: type "Rot13"/],
      [{ parts: { pre_tokenizer: { type: 'Split', pattern: { Regex: '(' } } } }, /its pre_tokenizer cannot be used/],
      [{ parts: { post_processor: { type: 'TemplateProcessing', single: [unknown], pair: [] } } }, /"x" is not among/],
      [{ model: { dropout: 0.1 } }, /dropout 0.1 is not supported/],
      [{ model: { merges: [['no', 'such']] } }, /its model cannot be used: .*out of vocabulary/],
      [{ model: { vocab: { ...bases.BPE.model.vocab, a: 4e9 } } }, /the id of "a" must be below/],
      [settings({ tokenizer_class: 'BertJapaneseTokenizer' }), /tokenizer_class "BertJapaneseTokenizer" is not/],
      [{ files: { 'tokenizer_config.json': {}, 'config.json': { model_type: 'xlnet' } } }, /model_type "xlnet"/],
      [settings({ tokenizer_class: 'WhisperTokenizer', language: 'Hindi' }), /language "Hindi" is not supported/],
      [settings({ fix_mistral_regex: true }), /fix_mistral_regex true is not supported/],
      [settings({ auto_map: { AutoTokenizer: ['own.Tokenizer', null] } }), /auto_map is not supported/],
      [settings({ padding_side: 'middle' }), /padding_side "middle" is not supported/],
      [settings({ eos_token: 2 }), /eos_token: a token must be a string or an object, not 2/],
    ] as const;
    for (const [files, error] of refusals) await assert.rejects(load({ base: 'BPE', ...files }), error);
  });

  it("decodes as Whisper's class does, without timestamps and an earlier prompt", async () => {
    const settings = {
      tokenizer_class: 'WhisperTokenizer',
      extra_special_tokens: ['<|startofprev|>', '<|startoftranscript|>', '<|notimestamps|>'],
    };
    const tokenizer = await load({ base: 'byte BPE', files: { 'tokenizer_config.json': settings } });
    const ids = tokenizer.encode('<|startofprev|>old<|startoftranscript|><|0.00|> Hi<|1.20|>').ids.slice(2, -1);
    assert.equal(tokenizer.decode(ids), '<|startofprev|>old<|startoftranscript|> Hi');
    assert.equal(tokenizer.decode(ids, { skipSpecialTokens: true }), ' Hi');
  });
});
