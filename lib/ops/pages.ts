import { checkIndexType } from '../ir/primitives.js';
import { defineOp } from '../ir/registry.js';
import { assumeSameShape, formatShape } from '../ir/shape.js';

const op = 'writePages';

/**
 * Operands: pages of [blocks, 2, heads, positions, features], a slot for each token, and the tokens' keys and values,
 * [tokens, heads, features]. A slot counts positions through all blocks, and one outside them is skipped.
 */
export const writePages = defineOp<undefined>({
  name: op,
  kind: 'composite',
  isView: false,
  overwrites: true,
  infer([pages, slots, key, value]) {
    checkIndexType(op, slots);
    const expected = [...slots.shape, pages.shape[2], pages.shape[4]];
    if (pages.shape.length === 5 && [key, value].every(({ shape }) => assumeSameShape(shape, expected))) return pages;
    throw new RangeError(
      `${op}: keys of ${formatShape(key.shape)} and values of ${formatShape(value.shape)} do not fit ` +
        `pages of ${formatShape(pages.shape)}`,
    );
  },
});
