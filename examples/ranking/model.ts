// The model of train.py, with the same field names, so that its state dict loads as it is.
import { nn, relu, sigmoid, stack } from 'tracefuse';
import type { Tensor } from 'tracefuse';

export const [fields, idsPerField, vocabulary] = [32, 4, 50];

function forEachField<Item extends nn.Module>(make: () => Item): nn.ModuleList<Item> {
  return new nn.ModuleList(Array.from({ length: fields }, make));
}

export class RankingModel extends nn.Module {
  readonly bags = forEachField(() => new nn.EmbeddingBag(vocabulary, 8, { mode: 'mean', paddingIdx: 0 }));
  readonly towers = forEachField(
    () => new nn.Sequential(new nn.Linear(8, 16), new nn.LayerNorm(16), relu, new nn.Linear(16, 4), sigmoid),
  );
  readonly head = new nn.Linear(fields * 4, 1);

  /** From int64 ids of [candidates, fields, idsPerField], padded with zeros, to each candidate's chance of a click. */
  forward(ids: Tensor): Tensor {
    const outputs = ids.unbind(1).map((field, at) => this.towers[at].forward(this.bags[at].forward(field)));
    return this.head.forward(stack(outputs, 1).flatten(1)).sigmoid().flatten();
  }
}
