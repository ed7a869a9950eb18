import assert from 'node:assert/strict';
import { compile, explain, stack, tensor, where } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { assertClose, compileNow, random } from '../support/compare.js';

const weight = random(16, 16);

async function sourceOf(fn: (...args: Tensor[]) => Tensor, ...args: Tensor[]) {
  const { source } = (await explain(fn, ...args)).graphs[0];
  return { source, kernels: source.split('TF_KERNEL').length - 1 };
}

describe('kernels that differ in a constant', () => {
  const args = [random(3, 16), tensor([2, 30, 11], { shape: [3, 1], dtype: 'int64' })];
  const loop = (steps: number) => (first: Tensor, lengths: Tensor) => {
    let state = first;
    for (let step = 0; step < steps; step++)
      state = where(
        lengths.gt(step),
        state
          .linear(weight)
          .mul(0.25)
          .div(step + 1)
          .tanh(),
        state,
      );
    return state;
  };

  it('are one kernel, however long the loop is', async () => {
    const [short, long] = [await sourceOf(loop(10), ...args), await sourceOf(loop(40), ...args)];
    assert.equal(long.kernels, short.kernels);
    assertClose(compileNow(loop(40), { fullgraph: true })(...args), loop(40)(...args));
  });

  it('are one kernel too where the batch is symbolic, and each step has its own place in a buffer', async () => {
    const unrolled = compile(
      (inputs: Tensor) => {
        const states = [inputs.select(0, 0)];
        for (let step = 1; step < inputs.size(0); step++)
          states.push(states[step - 1].linear(weight).add(inputs.select(0, step)).tanh());
        return stack(states);
      },
      { dynamic: true, background: false },
    );
    const [short, long] = [await sourceOf(unrolled, random(8, 3, 16)), await sourceOf(unrolled, random(20, 3, 16))];
    assert.equal(long.kernels, short.kernels);
  });

  it('keep in their source the constants that they agree on', async () => {
    const { source, kernels } = await sourceOf(
      (x) => x.linear(weight).add(0.25).mul(2).linear(weight).add(0.25).mul(3),
      args[0],
    );
    assert.equal(kernels, 1);
    assert.match(source, /\(0\.25\)/);
    assert.equal(source.split('call.scalars').length - 1, 1);
  });

  it('stay apart where there are few, and an op is much cheaper with its operand known', async () => {
    const { source, kernels } = await sourceOf(
      (x) => x.linear(weight).remainder(2).linear(weight).remainder(3),
      args[0],
    );
    assert.equal(kernels, 2);
    assert.doesNotMatch(source, /call\.scalars/);
  });
});
