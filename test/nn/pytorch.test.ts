import assert from 'node:assert/strict';
import { compile, nn, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { roundTrip, withoutCompiler } from '../export/support.js';
import { assertAllClose, assertClose, compileNow, random } from '../support/compare.js';
import { moduleCases } from './module-fixtures.js';

describe("layers that load PyTorch's state", () => {
  const cases = moduleCases();

  for (const { title, run, inputs, results } of cases)
    it(`agree: ${title}`, () => assertAllClose(run(...inputs), results));

  it('agree when compiled', () => {
    const some = cases.filter((_, at) => at % 2 === 0);
    const f = compileNow((inputs: Tensor[][]) => some.flatMap(({ run }, at) => run(...inputs[at])), {
      fullgraph: true,
    });
    assertAllClose(
      f(some.map(({ inputs }) => inputs)),
      some.flatMap(({ results }) => results),
    );
  });
});

describe('MultiheadAttention', () => {
  it('exports with any batch and length', () =>
    withoutCompiler(async () => {
      const layer = new nn.MultiheadAttention(4, 2, { batchFirst: true, addBiasKv: true });
      const fn = (x: Tensor) => layer.forward(x, x, x, { isCausal: true, keyPaddingMask: x.select(2, 0).gt(0) });
      const [f, x] = [await roundTrip(fn, [[random(2, 3, 4)], [random(5, 7, 4)]]), random(1, 9, 4)];
      assertAllClose(f(x), fn(x));
    }));

  it('names what does not fit', () => {
    const [layer, x] = [new nn.MultiheadAttention(4, 2), random(3, 2, 4)];
    assert.throws(() => new nn.MultiheadAttention(5, 2), /5 features do not form 2 heads/);
    assert.throws(
      () => layer.forward(x, random(3, 1, 4), x),
      /a key of \[3, 1, 4\] .* not \[positions, batch\?, features\]/,
    );
    assert.throws(
      () => layer.forward(x, x, x, { keyPaddingMask: random(3, 2) }),
      /keyPaddingMask is \[3, 2\], not \[2, 3\]/,
    );
    assert.throws(
      () => layer.forward(x, x, x, { attnMask: random(3, 3).to('int64') }),
      /attnMask must be bool or floating/,
    );
  });
});

describe('ModuleDict', () => {
  it("holds modules under PyTorch's keys, in their order", () => {
    const heads = new nn.ModuleDict({ click: new nn.Linear(2, 1), slope: new nn.PReLU() });
    assert.deepEqual(Object.keys(heads.stateDict()), ['click.weight', 'click.bias', 'slope.weight']);
    assertClose(heads.get('slope').forward(tensor([-4, 2])), tensor([-1, 2]));
    const numbered = new nn.ModuleDict(['10', '2'].map((key) => [key, new nn.PReLU()] as const));
    assert.deepEqual([numbered.keys(), numbered.has('2'), numbered.has('to')], [['10', '2'], true, false]);
    assert.deepEqual(
      [...numbered],
      numbered.values().map((module, at) => [numbered.keys()[at], module]),
    );
  });

  it('is followed by a pure call when it changes', () =>
    withoutCompiler(async () => {
      const steps = new nn.ModuleDict<Record<string, nn.PReLU>>({ first: new nn.PReLU() });
      const f = compile((x: Tensor) => steps.values().reduce((y, step) => step.forward(y), x), { pure: true });
      for (let call = 0; call < 3; call++) assertClose(f(tensor([-16])), tensor([-4]));
      steps.set('second', new nn.PReLU());
      assertClose(f(tensor([-16])), tensor([-1]));
    }));

  it('refuses what would break its keys or its methods', () => {
    const layer = new nn.PReLU();
    assert.throws(() => new nn.ModuleDict({ 'a.b': layer }), /a name must be a string with no dot/);
    for (const key of ['to', 'keys', '__proto__'])
      assert.throws(() => new nn.ModuleDict([[key, layer]]), /is the name of one of its methods/);
    assert.throws(() => new nn.ModuleDict({ a: 1 } as never), /"a" is 1, not a module/);
    assert.throws(() => new nn.ModuleDict([layer] as never), /expected a name and a module/);
    assert.throws(() => new nn.ModuleDict({ a: layer }).get('b' as never), /has no module "b", only \[a\]/);
  });
});
