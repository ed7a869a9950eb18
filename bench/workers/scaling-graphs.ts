/** Kinds of graph that can be made in any size. */
import { cat, nn, randn, scaledDotProductAttention, type Tensor } from 'tracefuse';
import { Towers } from './small-models.js';

export interface GraphKind {
  readonly name: string;
  /** How many ops one repeat adds. */
  readonly opsPerRepeat: number;
  make(repeats: number): { readonly forward: (input: Tensor) => unknown; readonly input: Tensor };
}

const [width, heads] = [32, 4];

function transformerBlock(): (input: Tensor) => Tensor {
  const [output, ...projections] = Array.from({ length: 4 }, () => new nn.Linear(width, width));
  const [up, down] = [new nn.Linear(width, 2 * width), new nn.Linear(2 * width, width)];
  const norms = [new nn.LayerNorm(width), new nn.LayerNorm(width)];
  return (input) => {
    const normed = norms[0].forward(input);
    const [query, key, value] = projections.map((projection) =>
      projection.forward(normed).unflatten(-1, [heads, -1]).transpose(1, 2),
    );
    const hidden = output.forward(scaledDotProductAttention(query, key, value).transpose(1, 2).flatten(2)).add(input);
    return down.forward(up.forward(norms[1].forward(hidden)).gelu()).add(hidden);
  };
}

export const graphKinds: readonly GraphKind[] = [
  {
    name: 'transformer',
    opsPerRepeat: 20,
    make(repeats) {
      const blocks = Array.from({ length: repeats }, transformerBlock);
      return { forward: (input) => blocks.reduce((x, block) => block(x), input), input: randn([2, 8, width]) };
    },
  },
  {
    name: 'towers',
    opsPerRepeat: 7,
    make(repeats) {
      const towers = new Towers(repeats);
      return { forward: (input) => towers.forward(input), input: randn([4, repeats * 32]) };
    },
  },
  {
    name: 'pointwise chain',
    opsPerRepeat: 4,
    make: (repeats) => ({
      forward(input) {
        let x = input;
        for (let at = 0; at < repeats; at++)
          x = x
            .mul(at + 2)
            .tanh()
            .add(input)
            .abs();
        return x;
      },
      input: randn([8, width]),
    }),
  },
  {
    name: 'growing cat',
    opsPerRepeat: 2,
    make: (repeats) => ({
      forward(input) {
        let rows = input;
        for (let at = 0; at < repeats; at++) rows = cat([rows, input.mul(at)]);
        return rows;
      },
      input: randn([1, width]),
    }),
  },
  {
    name: 'many outputs',
    opsPerRepeat: 4,
    make: (repeats) => ({
      forward: (input) =>
        Array.from({ length: repeats }, (_, at) =>
          input
            .add(at + 1)
            .sigmoid()
            .mul(input)
            .sum(at % 2),
        ),
      input: randn([8, width]),
    }),
  },
];
