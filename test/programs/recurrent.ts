import { arange, cat, nn, scan } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

/** Tags each word of padded sentences, with a GRU in both directions. */
export class Tagger extends nn.Module {
  readonly words = new nn.Embedding(20, 6);
  readonly gru = new nn.GRU(6, 8, { bidirectional: true, batchFirst: true });
  readonly tags = new nn.Linear(16, 5);

  forward(ids: Tensor, lengths: Tensor) {
    const [hidden] = this.gru.forward(this.words.forward(ids), undefined, { lengths });
    const scores = this.tags.forward(hidden).logSoftmax(-1);
    return [scores, scores.argmax(-1).maskedFill(arange(ids.size(1)).ge(lengths.unsqueeze(1)), -1)];
  }
}

/** An LSTM reads a series, and then its own predictions. */
export class Forecaster extends nn.Module {
  readonly lstm = new nn.LSTM(3, 8, { numLayers: 2 });
  readonly head = new nn.Linear(8, 3);

  forward(history: Tensor) {
    const [output, state] = this.lstm.forward(history);
    const first = this.head.forward(output.slice(0, -1));
    const [, rest] = scan(
      (carry) => {
        const [hidden, after] = this.lstm.forward(carry.latest, carry.state);
        const latest = this.head.forward(hidden);
        return [{ latest, state: after }, latest.squeeze(0)];
      },
      { latest: first, state },
      arange(5),
    );
    return [cat([first, rest])];
  }
}
