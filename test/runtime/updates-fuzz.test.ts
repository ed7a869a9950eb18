// Random histories of updates, against plain arrays that are copied at every step.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { takeoverRule } from '../../lib/execute/takeover.js';
import { compile, full, ones, tensor, zeros } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { compileNow } from '../support/compare.js';
import { withSentinels } from '../support/sentinels.js';

/** Square, so that a transposed one is a version too, and large enough to lose its plain bytes when it is packed. */
const side = 128;

interface Version {
  tensor: Tensor;
  /** None if reading it must throw. */
  plain: Float32Array | undefined;
}

type Plain = Version['plain'];

const pick = fc.nat(1000);
const write = fc.record({
  dim: fc.nat(1),
  start: fc.nat(7),
  length: fc.constantFrom(1, 1, 2, 12, 40),
  step: fc.integer({ min: 1, max: 2 }),
  value: fc.integer({ min: 1, max: 9 }),
});
type Write = typeof write extends fc.Arbitrary<infer T> ? T : never;

/** Each op takes two of the graph's values, counted from the latest, and some of the values are returned. */
const graphOp = fc.record({
  kind: fc.constantFrom('write', 'write', 'write', 'moveRow', 'add', 'negate', 'fail'),
  of: fc.nat(3),
  other: fc.nat(3),
  write,
  returned: fc.boolean(),
});
type GraphOp = typeof graphOp extends fc.Arbitrary<infer T> ? T : never;

const action = fc.record({
  kind: fc.constantFrom(
    ...(['eager', 'eager', 'compiled', 'compiled', 'graph', 'graph'] as const),
    ...(['view', 'transpose', 'read', 'readLater', 'useLater', 'pack', 'stall', 'yield'] as const),
  ),
  of: fc.oneof(fc.nat(1), pick),
  other: fc.oneof(fc.nat(1), pick),
  write,
  graph: fc.array(graphOp, { minLength: 1, maxLength: 6 }),
});
type Action = typeof action extends fc.Arbitrary<infer T> ? T : never;

const fromLatest = <T>(values: T[], back: number) => values[values.length - 1 - (back % values.length)];

function written(input: Tensor, { dim, start, length, step, value }: Write) {
  return input.sliceScatter(full([side, side].with(dim, length), value), {
    dim,
    start,
    end: start + length * step,
    step,
  });
}

function plainWritten(plain: Plain, { dim, start, length, step, value }: Write) {
  const copy = plain?.slice();
  for (let line = start; copy && line < start + length * step; line += step) {
    for (let at = 0; at < side; at++) copy[dim === 0 ? line * side + at : at * side + line] = value;
  }
  return copy;
}

function applyOp({ kind, write }: GraphOp, a: Tensor, b: Tensor) {
  if (kind === 'write') return written(a, write);
  if (kind === 'add') return a.add(b);
  if (kind === 'negate') return a.mul(-1).add(0);
  const index = full([1], kind === 'fail' ? side : write.start, { dtype: 'int64' });
  const row = kind === 'fail' ? b.indexSelect(0, index) : b.narrow(0, write.start, 1);
  return a.sliceScatter(row, { start: 3, end: 4 });
}

function plainOp({ kind, write }: GraphOp, a: Plain, b: Plain): Plain {
  if (kind === 'write') return plainWritten(a, write);
  if (kind === 'negate') return a?.map((value) => 0 - value);
  if (kind === 'fail' || a === undefined || b === undefined) return undefined;
  if (kind === 'add') return a.map((value, at) => value + b[at]);
  const copy = a.slice();
  copy.set(b.subarray(write.start * side, (write.start + 1) * side), 3 * side);
  return copy;
}

function runGraph<T>(ops: GraphOp[], inputs: T[], apply: (op: GraphOp, a: T, b: T) => T) {
  const values = [...inputs];
  for (const op of ops) values.push(apply(op, fromLatest(values, op.of), fromLatest(values, op.other)));
  return values.slice(inputs.length).filter((_, at) => ops[at].returned || at === ops.length - 1);
}

function assertHolds(actual: ArrayLike<unknown>, plain: Float32Array) {
  assert.equal(
    plain.findIndex((value, at) => value !== actual[at]),
    -1,
  );
}

function assertReads({ tensor: value, plain }: Version) {
  if (plain === undefined) assert.throws(() => value.dataSync(), /out of range/);
  else assertHolds(value.dataSync(), plain);
}

const writeBoth = compileNow(
  (a: Tensor, b: Tensor, start: number, row: Tensor) => [
    a.sliceScatter(row, { start, end: start + 1 }),
    b.sliceScatter(row, { start: start + 1, end: start + 2 }),
    a.sum(0),
  ],
  { fullgraph: true },
);

class History {
  readonly versions: Version[];
  readonly checks: (() => unknown)[] = [];

  constructor() {
    const plain = Float32Array.from({ length: side * side }, (_, at) => at % 11);
    this.versions = [plain, plain.toReversed()].map((data) => ({
      tensor: tensor(data, { shape: [side, side] }),
      plain: data,
    }));
  }

  take({ kind, of, other, write, graph }: Action) {
    const { versions, checks } = this;
    const [a, b] = [fromLatest(versions, of), fromLatest(versions, other)];
    switch (kind) {
      case 'eager':
        return versions.push({ tensor: written(a.tensor, write), plain: plainWritten(a.plain, write) });
      case 'compiled':
        return this.writeCompiled(a, b, write);
      case 'graph':
        return this.runAsOnePlan(a, b, graph);
      case 'view':
        return versions.push({ tensor: a.tensor.reshape([side, side]), plain: a.plain });
      case 'transpose': {
        const plain = a.plain?.map((_, at, all) => all[(at % side) * side + Math.floor(at / side)]);
        return versions.push({ tensor: a.tensor.transpose(0, 1), plain });
      }
      case 'read':
        return assertReads(a);
      case 'readLater': {
        const read = a.tensor.data().catch(() => undefined);
        return checks.push(async () => assert.deepEqual(await read, a.plain));
      }
      case 'useLater': {
        const copy = { tensor: a.tensor.mul(1), plain: a.plain };
        return checks.push(() => assertReads(copy));
      }
      case 'pack': {
        const firstColumn = zeros([1, side]).sliceScatter(ones([1, 1]), { dim: 1, end: 1 });
        const [, product] = [firstColumn.linear(a.tensor), firstColumn.linear(a.tensor)];
        return checks.push(() => assertReads({ tensor: product, plain: a.plain?.filter((_, at) => at % side === 0) }));
      }
      case 'stall':
        return ones([256, 256]).matmul(ones([256, 256]));
      case 'yield':
        return undefined;
    }
  }

  private writeCompiled(a: Version, b: Version, { start, value }: Write) {
    // Strides are guarded, and each layout would compile a variant.
    if (a.tensor.view?.contiguous !== true || b.tensor.view?.contiguous !== true || a.tensor === b.tensor) return;
    const results = writeBoth(a.tensor, b.tensor, start, full([1, side], value));
    [a, b].forEach(({ plain }, at) => {
      const row = { dim: 0, start: start + at, length: 1, step: 1, value };
      this.versions.push({ tensor: results[at], plain: plainWritten(plain, row) });
    });
  }

  private runAsOnePlan(a: Version, b: Version, ops: GraphOp[]) {
    const f = compile((...inputs: Tensor[]) => runGraph(ops, inputs, applyOp), { backend: 'eager' });
    const plains = runGraph(ops, [b.plain, a.plain], plainOp);
    const results = f(b.tensor, a.tensor);
    results.forEach((result, at) => this.versions.push({ tensor: result, plain: plains[at] }));
  }
}

async function replay(actions: Action[], newestFirst: boolean) {
  const history = new History();
  for (const next of actions) {
    history.take(next);
    if (next.kind === 'yield') await new Promise(setImmediate);
  }
  for (const check of history.checks) await check();
  for (const version of newestFirst ? history.versions.toReversed() : history.versions) assertReads(version);
}

const histories = fc.asyncProperty(fc.array(action, { maxLength: 30, size: 'max' }), fc.boolean(), (actions, order) =>
  withSentinels(() => replay(actions, order)),
);

const options = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 100) };

describe('updates in place, against plain copying', () => {
  it('give every version its own value', async () => {
    await fc.assert(histories, options);
    assert.ok(writeBoth.stats().compiledRuns > 0);
  });

  it('do not when a shared buffer is taken over', async () => {
    const { isShared } = takeoverRule;
    takeoverRule.isShared = () => false;
    try {
      const { errorInstance } = await fc.check(histories, { seed: 1, numRuns: 300, endOnFailure: true });
      assert.ok(errorInstance instanceof assert.AssertionError, String(errorInstance));
    } finally {
      takeoverRule.isShared = isShared;
    }
  });
});
