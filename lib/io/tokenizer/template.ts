// Where the special tokens go, and which type each position has.
import type { Engine } from './engine.js';

export interface Encoding {
  ids: number[];
  /** Which text of a pair each token belongs to, as the model numbers them. */
  typeIds: number[];
}

/** No vocabulary has these, since files hold no lone surrogates. */
const placeholders = ['\ud800first', '\ud800second'];

type Part = { readonly type: number } & ({ readonly special: number } | { readonly text: number });

export class Template {
  readonly specialCount: number;
  private readonly parts: readonly Part[];

  /** Learns it from what the post-processor does to one placeholder for each text. */
  constructor(engine: Engine, kind: 'single' | 'pair') {
    const [first, second] = [[placeholders[0]], kind === 'pair' ? [placeholders[1]] : null];
    const processed = engine.post_processor?.post_process(first, second, true) ?? {
      tokens: first,
      tokens_pair: second,
    };
    const tokens = [...processed.tokens, ...(processed.tokens_pair ?? [])];
    this.parts = tokens.map((token, position) => {
      const text = placeholders.indexOf(token);
      const type = processed.token_type_ids?.[position] ?? Math.max(text, 0);
      if (text >= 0) return { type, text };
      const special = engine.model.tokens_to_ids.get(token);
      if (special === undefined) throw new Error(`the special token "${token}" is not in the vocabulary`);
      return { type, special };
    });
    this.specialCount = this.parts.filter((part) => 'special' in part).length;
  }

  fill(texts: readonly (readonly number[])[]): Encoding {
    const encoding: Encoding = { ids: [], typeIds: [] };
    for (const part of this.parts) {
      for (const id of 'special' in part ? [part.special] : texts[part.text]) {
        encoding.ids.push(id);
        encoding.typeIds.push(part.type);
      }
    }
    return encoding;
  }
}
