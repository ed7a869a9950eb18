import assert from 'node:assert/strict';
import type { TokenizerInput } from '../../../lib/models/index.js';
import { cases, load, texts } from './cases.js';

const cutInputs = [[2], [2, 4], [4, 2], [3, 3], [1, 2]].map(([first, second]): TokenizerInput =>
  second === undefined ? texts[first] : [texts[first], texts[second]],
);

describe("the tokenizer, against transformers' AutoTokenizer", () => {
  for (const { expected, ...files } of cases) {
    const name = JSON.stringify(files, (_, value) =>
      JSON.stringify(value)?.length > 800 && _ && _ !== 'files' ? '...' : value,
    );
    it(name, async () => {
      const tokenizer = await load(files);
      const check = (input: TokenizerInput, maxLength: number, wanted: object | null) => {
        // Python's library panicked.
        if (wanted === null) return;
        const encoding = tokenizer.encode(input, { maxLength, offsets: true });
        const decoded = [false, true].map((skipSpecialTokens) => tokenizer.decode(encoding.ids, { skipSpecialTokens }));
        assert.deepEqual({ input, ...encoding, decoded }, { input, ...wanted });
      };
      texts.forEach((text, at) => check(text, Infinity, expected.whole[at]));
      cutInputs.forEach((input, at) => check(input, 12, expected.cut[at]));
      assert.equal(tokenizer.maxLength, expected.maxLength ?? Infinity);
      if (expected.batch === undefined) return;
      const { ids, mask, typeIds } = tokenizer.encodeBatch([
        ['go', 'on'],
        ['the quick fox', 'the dog'],
      ]);
      const zeros = expected.batch.input_ids.map((row: number[]) => row.map(() => 0));
      assert.deepEqual(
        { input_ids: ids.toArray(), attention_mask: mask.toArray(), token_type_ids: typeIds.toArray() },
        { token_type_ids: zeros, ...expected.batch },
      );
    });
  }
});
