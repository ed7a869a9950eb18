import assert from 'node:assert/strict';
import fc from 'fast-check';
import { parseDefinition } from '../../lib/io/tokenizer/definition.js';
import { leadingTokens } from '../../lib/io/tokenizer/truncation.js';
import { loadTokenizer } from '../../lib/models/index.js';
import type { Tokenizer } from '../../lib/models/index.js';
import { runToEnd } from '../../lib/support/steps.js';
import { editedModel } from '../models/edited-model.js';
import { fixture } from '../models/encoder-fixtures.js';
import { assertSameTokens, texts, tinyBert, tinyResults } from '../models/fixtures.js';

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

  it('reads a bounded part of a long text', () => {
    const charactersRead = (text: string): number => {
      let read = 0;
      const steps = leadingTokens(text, 256, (start) => {
        read += start.length;
        return Array.from(start.match(/\S+/g) ?? [], () => 1);
      });
      runToEnd(steps);
      return read;
    };
    assert.ok(charactersRead('word '.repeat(1e6)) < 5000);
    assert.ok(charactersRead(' '.repeat(1e7)) < 1e6);
    assert.deepEqual(tokenizer.encode(`a${'\u0301\u0316'.repeat(1e6)}`), tokenizer.encode('a'));
  });

  describe('read in steps', () => {
    const letters = ['a', 'b', '"', '\\', 'é', '__proto__', '"vocab": {'];
    const vocab = Object.fromEntries(['<unk>', ...letters, 'ab', 'abb', '##b'].map((token, id) => [token, id]));
    const models = {
      WordPiece: { type: 'WordPiece', vocab, unk_token: '<unk>', max_input_chars_per_word: 9 },
      BPE: {
        type: 'BPE',
        vocab,
        unk_token: '<unk>',
        merges: [
          ['a', 'b'],
          ['ab', 'b'],
        ],
      },
      'older BPE': { type: 'BPE', merges: ['a b', 'ab b'], vocab, unk_token: '<unk>' },
      Unigram: { type: 'Unigram', unk_id: 0, vocab: Object.keys(vocab).map((token, id) => [token, -(id % 4) - 1e-7]) },
    };
    const rest = {
      added_tokens: [{ id: 11, content: 'bb', special: true }],
      normalizer: null,
      pre_tokenizer: { type: 'WhitespaceSplit' },
      post_processor: null,
      decoder: null,
    };

    for (const [name, model] of Object.entries(models)) {
      it(`is the same ${name} as when read whole`, async () => {
        const text = JSON.stringify({ ...rest, model }, undefined, 1);
        // A table of the same name in another place makes it read the file whole.
        const decoyed = JSON.stringify({ decoy: { vocab: model.vocab }, ...rest, model });
        assert.equal(runToEnd(parseDefinition('', text))?.tables?.vocabulary.length, 11);
        assert.equal(runToEnd(parseDefinition('', decoyed)), undefined);
        const [stepped, whole] = await Promise.all(
          [text, decoyed].map((file) => loadTokenizer(editedModel({ 'tokenizer.json': file }))),
        );
        const property = fc.property(fc.array(fc.constantFrom(...letters, 'a', 'b', ' ', 'z')), (parts) => {
          const encoding = whole.encode(parts.join(''));
          assert.deepEqual(stepped.encode(parts.join('')), encoding);
          assert.equal(stepped.decode(encoding.ids), whole.decode(encoding.ids));
        });
        fc.assert(property, { seed: 1 });
      });
    }

    it('pauses within a long table', () => {
      const many = Array.from({ length: 10_000 }, (_, id) => [`token${id}`, id]);
      const steps = parseDefinition('', JSON.stringify({ model: { vocab: Object.fromEntries(many) } }));
      assert.ok([...steps].length >= 9);
    });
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
    const cased = { 'tokenizer.json': { normalizer: null } };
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
    const fromLeft = editedModel({ 'tokenizer_config.json': { truncation_side: 'left' } });
    await assert.rejects(loadTokenizer(fromLeft), /truncation_side "left" is not supported/);
  });
});
