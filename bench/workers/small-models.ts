/** The models that are not on the hub. small_models.py has the same ones, and makes their weights. */
import { nn, relu, sigmoid, stack, type Tensor } from 'tracefuse';

export function threeOp(x: Tensor): Tensor {
  return x.mul(2).add(1).relu();
}

export class Towers extends nn.Module {
  readonly towers: nn.ModuleList<nn.Sequential>;
  readonly head: nn.Linear;

  constructor(count = 32) {
    super();
    const tower = (): nn.Sequential =>
      new nn.Sequential(new nn.Linear(32, 64), new nn.LayerNorm(64), relu, new nn.Linear(64, 16), sigmoid);
    this.towers = new nn.ModuleList(Array.from({ length: count }, tower));
    this.head = new nn.Linear(count * 16, 1);
  }

  forward(x: Tensor): Tensor {
    const outputs = x.split(32, 1).map((features, at) => this.towers[at].forward(features));
    return this.head.forward(stack(outputs, 1).flatten(1));
  }
}

export class Recurrent extends nn.Module {
  readonly lstm = new nn.LSTM(256, 256, { numLayers: 2 });

  forward(x: Tensor): Tensor {
    return this.lstm.forward(x)[0];
  }
}

export class NormGate extends nn.Module {
  readonly norm = new nn.LayerNorm(1024);

  forward(x: Tensor, r: Tensor): Tensor {
    return this.norm.forward(x.add(r)).gelu().mul(r.sigmoid());
  }
}
