// Beam search over a small recurrent decoder, for a batch of contexts. It stops once every beam has ended.
import { arange, nn, tensor, where, whileLoop, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

const [beams, vocabulary, maxLength] = [3, 9, 8];
const [end, start] = [0, 1];

/** Of `count` choices, only the first can win. */
const onlyFirst = (count: number) => where(arange(count).eq(0), 0, -Infinity);

export class BeamSearch extends nn.Module {
  readonly words = new nn.Embedding(vocabulary, 8);
  readonly cell = new nn.Linear(8, 8);
  readonly head = new nn.Linear(8, vocabulary);

  forward(contexts: Tensor) {
    const batch = contexts.size(0);
    const rows = arange(batch).unsqueeze(1);
    const latest = (tokens: Tensor, at: Tensor) => tokens.index([null, null, at]);
    const [, best, totals] = whileLoop(
      (at, tokens) => at.lt(maxLength - 1).logicalAnd(latest(tokens, at).ne(end).any()),
      (at, tokens, scores, states) => {
        const last = latest(tokens, at);
        const after = this.cell.forward(states).add(this.words.forward(last)).tanh();
        const logs = where(last.eq(end).unsqueeze(-1), onlyFirst(vocabulary), this.head.forward(after).logSoftmax(-1));
        const { values, indices } = scores.unsqueeze(-1).add(logs).flatten(1).topk(beams);
        const parents = indices.div(vocabulary, { roundingMode: 'floor' });
        const next = at.add(1);
        const grown = tokens.index([rows, parents]).indexPut([null, null, next], indices.remainder(vocabulary));
        return [next, grown, values, after.index([rows, parents])];
      },
      [
        tensor(0n),
        zeros([batch, beams, maxLength], { dtype: 'int64' }).indexPut([null, null, 0], start),
        onlyFirst(beams).expand([batch, beams]),
        contexts.unsqueeze(1).expand([batch, beams, 8]),
      ],
    );
    return [best, totals];
  }
}
