import assert from 'node:assert/strict';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { withoutCompiler } from '../fuzz/without-compiler.js';
import { assertClose, compileNow, random, warningsOf } from '../support/compare.js';

/** Calls both forms with each list of arguments. Returns how many variants that took. */
function compilesFor<Args extends unknown[]>(
  fn: (...args: Args) => Tensor,
  calls: Args[],
  options?: tf.CompileOptions,
) {
  const f = compileNow(fn, { fullgraph: true, ...options });
  for (const args of calls) assertClose(f(...args), fn(...args));
  assert.equal(f.stats().eagerRuns, 0);
  return f.stats().compiles;
}

const ofShapes = (...shapes: number[][]) => shapes.map((shape): [Tensor] => [random(...shape)]);

describe('guards', () => {
  const weight = random(32, 32);
  const heads = (x: Tensor) => {
    const [batch, length] = x.shape;
    return x.linear(weight).reshape([batch, length, 4, 8]).softmax(-1).mean(1);
  };

  it('make each size symbolic once it has changed', () =>
    assert.equal(
      compilesFor(heads, ofShapes([1, 1, 32], [1, 2, 32], [1, 40, 32], [3, 7, 32], [1, 1, 32], [5, 1, 32])),
      3,
    ));

  it('make sizes symbolic from the start on request, and the variant then serves a size of 1 too', () =>
    assert.equal(compilesFor(heads, ofShapes([2, 5, 32], [1, 1, 32], [7, 7, 32], [1, 33, 32]), { dynamic: true }), 1));

  it('keep them symbolic through a reshape that undoes a flatten', () =>
    withoutCompiler(async () => {
      const rows = (x: Tensor) => x.flatten(0, 1).linear(weight).reshape(x.shape);
      assert.equal(compilesFor(rows, ofShapes([3, 3, 32], [1, 1, 32], [2, 7, 32]), { dynamic: true }), 1);
    }));

  it('never make them symbolic on request', () =>
    assert.equal(
      compilesFor((x) => x.neg(), ofShapes([2], [3], [4], [2]), { dynamic: false }),
      3,
    ));

  it('let sizes that happened to be equal part', () => {
    const calls = [
      [3, 3],
      [4, 4],
      [6, 2],
      [1, 5],
    ].map(([m, n]): [Tensor, Tensor] => [random(m), random(n)]);
    assert.equal(
      compilesFor((a, b) => a.sum().add(b.amax()), calls),
      2,
    );
  });

  it('notice when a symbolic size starts to broadcast, or becomes 0', () => {
    const calls = [
      [3, 3],
      [4, 4],
      [1, 5],
      [6, 1],
      [0, 0],
      [0, 1],
      [9, 9],
    ].map(([m, n]): [Tensor, Tensor] => [random(m, 2), random(n, 2)]);
    assert.equal(
      compilesFor((a, b) => a.add(b).sum(0), calls),
      6,
    );
  });

  it('let an amount that crops become a symbol', () => {
    const shifted = (x: Tensor, crop: number) => {
      const [constant, edge] = [x.neg().pad([-crop, 2], { value: 1 }), x.pad([1, -crop], { mode: 'replicate' })];
      return tf.cat([constant, edge, x.sum(1, { keepdim: true })], 1);
    };
    const calls = [1, 2, 3, 7].map((crop): [Tensor, number] => [random(1, 24), crop]);
    assert.equal(compilesFor(shifted, calls), 2);
  });

  it('tell 0 from -0, and turn a scalar that changes into an argument', () =>
    assert.equal(
      compilesFor(
        (x, by) => tf.div(1, x.mul(by)),
        [0, -0, NaN, 2.5].map((by): [Tensor, number] => [tf.ones([3]), by]),
      ),
      2,
    ));

  it('follow strides, offsets and dtypes', () => {
    const x = random(6, 6);
    const views = [x, x.transpose(0, 1), x.slice(0, 1, 3), x.slice(0, 3, 5), x.slice(1, 1, 6, 2), x.to('float64')];
    assert.equal(
      compilesFor(
        (view) => view.mul(2).sum(1),
        views.map((view): [Tensor] => [view]),
      ),
      5,
    );
  });

  it('make the last variant that the limit allows the most general', () =>
    assert.equal(
      compilesFor((x) => x.exp(), ofShapes([2, 3, 4], [5, 3, 4], [5, 6, 4], [1, 2, 9]), { recompileLimit: 2 }),
      2,
    ));

  it('give way to the prebuilt kernels past the limit, with one warning', async () => {
    const options = { dynamic: false, recompileLimit: 1 };
    const f = compileNow((x: Tensor) => x.sum(), options);
    const warnings = await warningsOf(() => [2, 3, 4].forEach((size) => assert.equal(f(tf.ones([size])).item(), size)));
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /guards\.test\.ts:\d+ has reached its recompileLimit of 1/);
    assert.deepEqual([f.stats().compiles, f.stats().eagerRuns], [1, 2]);
    assert.throws(() => compilesFor((x) => x.sum(), ofShapes([2], [3]), options), /recompileLimit/);
  });

  it('stop adding graphs to a function whose traces never repeat', async () => {
    const f = compileNow((x: Tensor, views: number) =>
      Array.from({ length: views }).reduce<Tensor>((view) => view.transpose(0, 1), x),
    );
    const warnings = await warningsOf(() => {
      for (let views = 1; views <= 260; views++) assert.equal(f(tf.ones([1, 2]), views).size(0), 1 + (views % 2));
    });
    assert.deepEqual([warnings.length, f.stats().compiles, f.stats().eagerRuns], [1, 256, 4]);
  });
});

describe('captured weights', () => {
  it('are prepared outside the graph, again for new ones, with no new compile', () => {
    let [weight, scale] = [random(40, 24), random(40, 1)];
    const fn = (x: Tensor) => x.linear(weight.mul(scale.exp())).relu();
    const f = compileNow(fn);
    const x = random(5, 24);
    for (const change of [() => {}, () => {}, () => (scale = random(40, 1)), () => (weight = random(40, 24))]) {
      change();
      assertClose(f(x), fn(x));
    }
    assert.deepEqual([f.stats().compiles, f.stats().kernelLaunches], [1, 4]);
  });

  it('are told apart by their place in a shared storage', () => {
    const layers = random(3, 16, 16).unbind(0);
    let layer = layers[0];
    const fn = (x: Tensor) => x.linear(layer).add(layer.sum(0));
    const f = compileNow(fn);
    for (layer of [...layers, ...layers]) assertClose(f(tf.ones([2, 16])), fn(tf.ones([2, 16])));
    assert.equal(f.stats().compiles, 1);
  });

  it('keep only their packed form, and can still be read', () => {
    const weight = random(200, 300);
    const before = weight.dataSync();
    compileNow((x: Tensor) => x.linear(weight))(random(3, 300));
    assert.equal(weight.view?.storage.isEvicted, true);
    assert.deepEqual(weight.dataSync(), before);
  });

  it('are not folded into a result, so a function of them alone still runs on its kernels', () => {
    const x = random(4, 8);
    const f = compileNow(() => x.tanh().sum(1));
    assertClose(f(), x.tanh().sum(1));
    assert.equal(f.stats().kernelLaunches, 1);
  });

  it('become ordinary inputs on the second run when they are state that the function wrote', () => {
    let state = tf.zeros([4]);
    const f = compileNow((x: Tensor) => {
      state = state.mul(0.5).add(x);
    });
    for (let call = 0; call < 2; call++) f(tf.ones([4]));
    assert.equal(f.stats().compiles, 2);
    for (let call = 0; call < 300; call++) f(tf.ones([4]));
    assertClose(state, tf.full([4], 2));
    assert.deepEqual([f.stats().compiles, f.stats().eagerRuns], [2, 0]);
  });

  it('become ordinary inputs after a long run of new ones from outside', () =>
    withoutCompiler(async () => {
      let offset = tf.zeros([4]);
      const f = compileNow((x: Tensor) => x.add(offset.neg()));
      const compiles = [100, 200].map((calls) => {
        for (let call = 0; call < calls; call++) assertClose(f((offset = tf.full([4], call)).add(1)), tf.ones([4]));
        return f.stats().compiles;
      });
      assert.deepEqual(compiles, [1, 2]);
    }));

  it('stay weights when a block that layers share derives them on first use', () =>
    withoutCompiler(async () => {
      const layers: { raw: Tensor; weight?: Tensor }[] = Array.from({ length: 12 }, () => ({ raw: random(4) }));
      let [layer] = layers;
      const block = compileNow((x: Tensor) =>
        layer.weight ? x.add(layer.weight.neg()) : (layer.weight = layer.raw.abs()),
      );
      for (layer of [...layers, ...layers, ...layers]) block(tf.ones([4]));
      assert.equal(block.stats().compiles, 2);
    }));
});
