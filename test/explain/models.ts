import { nn, relu, scaledDotProductAttention, sigmoid, stack } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

/** Takes [batch, length, 32]. */
export function transformer(layers: number) {
  const blocks = Array.from({ length: layers }, () => {
    const [output, feedForward, ...projections] = Array.from({ length: 5 }, () => new nn.Linear(32, 32));
    const norm = new nn.LayerNorm(32);
    return (x: Tensor) => {
      const [query, key, value] = projections.map((each) => each.forward(x).unflatten(-1, [4, 8]).transpose(1, 2));
      const mixed = scaledDotProductAttention(query, key, value).transpose(1, 2).flatten(2);
      const hidden = norm.forward(output.forward(mixed).add(x));
      return feedForward.forward(hidden).gelu().add(hidden);
    };
  });
  return (input: Tensor) => blocks.reduce((x, block) => block(x), input);
}

/** Takes [batch, 8 * count]. */
export function towers(count: number) {
  const all = Array.from(
    { length: count },
    () => new nn.Sequential(new nn.Linear(8, 16), new nn.LayerNorm(16), relu, new nn.Linear(16, 4), sigmoid),
  );
  const head = new nn.Linear(4 * count, 1);
  return (input: Tensor) => {
    const outputs = input.split(8, 1).map((part, at) => all[at].forward(part));
    return head.forward(stack(outputs, 1).flatten(1));
  };
}

export function withBreak(x: Tensor, bias: Tensor) {
  const total = x.add(bias).tanh().sum().item();
  return x.mul(total > 0 ? 0.5 : 2).exp();
}
