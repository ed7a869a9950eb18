import assert from 'node:assert/strict';
import { bind } from '../../lib/execute/bind.js';
import { dispatcher } from '../../lib/execute/dispatch.js';
import { execute } from '../../lib/execute/execute.js';
import { ones, Tensor } from '../../lib/index.js';
import { freshPlace } from '../../lib/program/place.js';
import { copyLaunch } from '../../lib/program/program.js';
import type { Body } from '../../lib/program/program.js';
import { native } from '../../lib/runtime/addon.js';
import { assertClose, compileNow, random } from '../support/compare.js';
import { withSentinels } from '../support/sentinels.js';

/** The addon lets no operand leave its buffer, so this lengthens the buffer, and the first launch's output with it. */
function withOverrun<T>(work: () => T): T {
  const { engine } = native();
  const submit = engine.submit.bind(engine);
  Object.defineProperty(engine, 'submit', {
    configurable: true,
    value(table: Float64Array, buffers: Uint8Array[], small: boolean) {
      const [buffer, length] = [5, 9];
      const longer = buffers.map((bytes) => new Uint8Array(bytes.buffer, bytes.byteOffset));
      assert.ok(table[buffer] >= 0);
      return submit(table.with(length, table[length] + 1), longer, small);
    },
  });
  try {
    return work();
  } finally {
    Reflect.deleteProperty(engine, 'submit');
  }
}

describe('sentinels', () => {
  it('leave right results alone, whether or not they are awaited', async () => {
    const block = (x: Tensor, w: Tensor) => x.linear(w).softmax(-1).linear(w).transpose(0, 1).sum(1).tanh();
    const [x, w] = [random(70, 130), random(130, 130)];
    const [f, expected, before] = [compileNow(block), block(x, w), dispatcher];
    assertClose(
      withSentinels(() => f(x, w)),
      expected,
      1e-4,
    );
    assert.deepEqual(await withSentinels(() => block(x, w).data()), expected.dataSync());
    assert.equal(dispatcher, before);
  });

  it('catch a write past a result or an intermediate', () => {
    const [counted, copied] = [0, 1].map(() => freshPlace({ shape: [5], dtype: 'int64' }));
    const count = { kernel: 'iota', operands: [counted], sizes: [0], scalars: [], work: 1 };
    const overrun = (program: Body) => () =>
      withSentinels(() => withOverrun(() => execute(bind(program, []), [], [], {})));
    assert.throws(overrun({ launches: [count], outputs: [counted] }), /wrote after a result of 40 bytes/);
    assert.throws(
      overrun({ launches: [count, copyLaunch(counted, copied)], outputs: [copied] }),
      /wrote after an intermediate of 40 bytes, from iota/,
    );
  });

  it('show what no kernel has written as NaN', () => {
    const type = ones([3]).type;
    const [unwritten, output] = [freshPlace(type), freshPlace(type)];
    const plan = bind({ launches: [copyLaunch(unwritten, output)], outputs: [output] }, []);
    const [view] = withSentinels(() => execute(plan, [], [], {}));
    assert.deepEqual(new Tensor(type, 'cpu', view).toArray(), [NaN, NaN, NaN]);
  });
});
