// What a program's statements do. Registers hold small whole numbers, so that no rounding can change a branch, and
// keep their last size. The wider range of ops in `ops` only feeds what is observed.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { chooser, runProgram } from '../compiler/programs.js';
import { attend } from './attention.js';
import { indexForms, indexPutForms, maskForms } from './indexing.js';
import { cacheCount } from './program.js';
import type { CallSpec, Compound, Simple, Statement } from './program.js';
import { cacheShape } from './world.js';
import type { Observation, World } from './world.js';

/** What the function is told of its call, beside the inputs. */
export type Call = Omit<CallSpec, 'sizes' | 'readNow'>;

export interface Frame {
  world: World;
  call: Call;
  registers: Tensor[];
  results: Observation[1][];
  observe: World['observe'];
  /** Captured, and not among the arguments. */
  weight: () => Tensor;
  /** In a callback of `cond`, `whileLoop` or `scan`. */
  isInBody?: boolean;
}

/** Yields where an async function awaits. A tensor is to be read meanwhile. */
export type Execution = Generator<Tensor | undefined, void>;

export class ProgramError extends Error {}

const small = (x: Tensor) => x.clamp({ min: -9, max: 9 });
const lastOnly = (x: Tensor) => x.reshape([x.shape.slice(0, -1).reduce((a, b) => a * b, 1), x.size(-1)]).sum(0);
const pick = <T>(items: readonly T[], n: number) => items[n % items.length];

const reversed = tf.customOp({ name: 'reversed', meta: (x) => x, run: (x) => x.toReversed() });

function view(x: Tensor, n: number, { position }: Call) {
  const matrix = x.shape.length > 1 ? x : x.unsqueeze(0);
  return pick(
    [
      () => matrix.slice(0, position % 3),
      () => matrix.slice(-2, 0, 1 + (position % 4), 1 + (n % 2)),
      () => matrix.flatten(0, -2),
      () => matrix.transpose(0, -2),
      () => small(matrix.sum(0, { keepdim: true })),
      () => x.flatten(0, -1).reshape(x.shape),
      () => matrix.slice(0, 0, 1).expand(matrix.shape),
    ],
    n,
  )();
}

function update({ world, call, registers }: Frame, to: number, from: number, n: number) {
  const [dim, count, step] = [Number(n % 5 === 0), 1 + (n % 2), 1 + Number(n % 3 === 0)];
  const start = (call.position + n) % (cacheShape[dim] - count * step);
  const old = world.caches[to % cacheCount];
  // Some rows come from the value that they replace, or from the other cache.
  const base = n % 7 === 0 ? world.caches[from % cacheCount].slice(0, start + 1, start + 2) : world.row;
  const row = base.add(registers[from].sum()).add(1).remainder(11).expand([count, cacheShape[1]]);
  const rows = dim === 0 ? row : row.transpose(0, 1);
  world.caches[to % cacheCount] = world.scatter(old, rows, { dim, start, end: start + count * step, step });
  if (n % 4 === 1) world.oldCaches.push(old);
  if (n % 4 === 2) registers[to] = registers[to].add(old.sum().remainder(5));
}

function* runSimple(frame: Frame, statement: Simple): Execution {
  const { world, call, registers, results } = frame;
  if (statement.kind === 'ops') {
    const { tensors, errors } = runProgram(statement.instructions, registers);
    frame.observe('errors of ops', errors.join('\n'));
    results.push(...tensors.slice(-1));
    if (statement.n % 3 === 0) for (const tensor of tensors.slice(0, 1)) frame.observe('first of ops', tensor);
    return;
  }
  const { kind, to, from, n } = statement;
  const [x, y] = [registers[from], registers[to]];
  const cache = world.caches[from % cacheCount];
  switch (kind) {
    case 'scale':
      registers[to] = small(n % 3 ? x.mul(call.scalar) : x.add(x.size(0)).sub(call.scalar));
      // Only a quotient tells 0 from -0.
      if (n % 4 === 1) results.push(tf.div(1, tf.ones([2]).mul(call.scalar)));
      break;
    case 'combine':
      registers[to] = small(y.add(n % 3 ? x : lastOnly(x)));
      break;
    case 'broadcast': {
      // The two lengths are equal in some calls, and in others one of them is 1.
      const length = 2 + (call.position % 5);
      const [left, right] = pick(
        [
          [length, length],
          [length, 1],
          [length, length],
          [1, length],
        ],
        call.position + n,
      );
      results.push(
        world.row
          .slice(1, 0, left)
          .add(x.sum())
          .sub(world.row.slice(1, 1, 1 + right)),
      );
      break;
    }
    case 'pad':
      // Each end grows in some calls, and is cut in others.
      results.push(world.row.add(x.sum()).pad([((call.position + n) % 7) - 2, (call.position % 5) - 2], { value: 1 }));
      break;
    case 'view':
      registers[to] = view(x, n, call);
      break;
    case 'index':
      registers[to] = pick(indexForms(x, lastOnly(y), call.position, frame.isInBody ?? false), n)();
      break;
    case 'indexPut':
      registers[to] = small(pick(indexPutForms(x, lastOnly(y), call.scalar), n)());
      break;
    case 'attend': {
      const exact = n % 3 > 0;
      const result = attend(world.attention, [x, y, lastOnly(x)], call, { below: chooser(statement.numbers), exact });
      if (exact) registers[to] = small(result);
      else results.push(result);
      break;
    }
    case 'mask':
      registers[to] = pick(maskForms(x), n)();
      break;
    case 'weigh': {
      const weight = frame.weight();
      const forms = [() => x.linear(weight), () => x.matmul(weight.abs().mul(call.scalar)), () => x.add(weight.sum(0))];
      registers[to] = small(pick(forms, n)());
      break;
    }
    case 'random':
      registers[to] = small(
        x.add(
          tf
            .rand(n % 2 ? x.shape : [1], { generator: world.generator })
            .mul(4)
            .floor(),
        ),
      );
      break;
    case 'state':
      world.total = world.total.mul(2).add(x.sum()).remainder(7);
      if (n % 2) registers[to] = small(y.add(world.total.amax()));
      break;
    case 'escape':
      world.escaped.push(x);
      break;
    case 'reuse':
      if (world.escaped.length > 0) registers[to] = y.add(pick(world.escaped, n).sum().remainder(3));
      break;
    case 'throw':
      if (call.flag || n % 10 === 0) throw new ProgramError(`thrown by form ${n}`);
      break;
    case 'lookUp':
      // The index is on the host, so a bad one throws at the op.
      registers[to] = small(x.add(tf.embedding(tf.tensor([BigInt(call.position % 18)]), frame.weight())));
      break;
    case 'pause':
      yield n % 3 === 0 ? x : undefined;
      break;
    case 'update':
      update(frame, to, from, n);
      break;
    case 'readCache':
      registers[to] = y.add((n % 2 ? cache : cache.slice(0, 0, call.position + 1)).sum().remainder(5));
      break;
    case 'keepCache':
      world.escaped.push(pick([() => cache, () => cache.transpose(0, 1), () => cache.slice(0, n)], n)());
      break;
    case 'alias':
      world.caches[(from + 1) % cacheCount] = pick(
        [() => cache.reshape(cacheShape), () => cache.transpose(0, 1), () => cache],
        n,
      )();
      break;
    case 'rewind':
      if (world.oldCaches.length > 0) world.caches[to % cacheCount] = pick(world.oldCaches, n);
      break;
    case 'read':
      // Adding 0 hides the sign of a zero, which the order of a sum may change.
      frame.observe('read', n % 2 ? JSON.stringify(x) : x.sum().item() + 0);
      break;
    case 'graphBreak':
      tf.graphBreak();
      break;
    case 'customOp':
      registers[to] = reversed(x);
  }
}

export function runWithoutPauses(execution: Execution) {
  while (!execution.next().done);
}

/** The register `from` is carried with its shape, and the next one as a vector. Both are replaced by the results. */
function runControl(frame: Frame, { kind, from, body, other }: Compound) {
  const { world, call, registers, results, isInBody } = frame;
  const next = (from + 1) % registers.length;
  const first = [registers[from], small(lastOnly(registers[next]))];
  const run = (block: readonly Statement[], [whole, vector]: Tensor[]) => {
    const inner: Frame = {
      ...frame,
      registers: registers.with(from, whole).with(next, vector),
      results: [],
      // The reference calls a body in each round, and tracing only once.
      observe: () => {},
      isInBody: true,
    };
    runWithoutPauses(runBlock(inner, block));
    const [left, right] = [inner.registers[from], inner.registers[next]];
    // An empty block passes on what it got as it is.
    const carried = [
      block.length === 0 ? whole : small(whole.add(lastOnly(left))),
      right.shape.length === 1 ? right : small(lastOnly(right)),
    ];
    return { carried, results: [left, ...inner.results] as Tensor[] };
  };
  const isOdd = ([whole, vector]: Tensor[]) => whole.sum().add(vector.sum()).remainder(2).eq(1);

  let last: Tensor[];
  if (kind === 'cond') {
    const [whenTrue, whenFalse] = [body, other].map((block) => () => run(block, first).carried);
    last = world.control.cond(isOdd(first), whenTrue, whenFalse);
  } else if (kind === 'whileLoop') {
    [, last] = world.control.whileLoop(
      (round, carried) => round.add(isOdd(run(other, carried).carried)).lt(call.position % (isInBody ? 3 : 5)),
      (round, carried) => [round.add(1), run(body, carried).carried],
      [tf.zeros([]), first],
    );
  } else {
    const source = registers[(from + 2) % registers.length];
    const combine = ([whole, vector]: Tensor[], x: Tensor): [Tensor[], Tensor[]] => {
      const round = run(body, [whole, small(vector.add(lastOnly(x)))]);
      return [round.carried, round.results];
    };
    const rows = source.shape.length > 1 ? source : source.expand([3, source.size(0)]);
    // The rounds of nested loops multiply, so an inner one has few.
    const xs = isInBody ? rows.slice(0, 0, 2) : rows;
    const [carried, ys] = world.control.scan(combine, first, xs, { reverse: other.length % 2 === 1 });
    results.push(...ys);
    last = carried;
  }
  [registers[from], registers[next]] = last;
}

function* runCompound(frame: Frame, statement: Compound): Execution {
  const { kind, from, body, other } = statement;
  const { world, call, registers } = frame;
  const isOdd = () => registers[from].sum().remainder(2).item() === 1;
  switch (kind) {
    case 'cond':
    case 'whileLoop':
    case 'scan':
      return runControl(frame, statement);
    case 'ifData':
      return yield* runBlock(frame, isOdd() ? body : other);
    case 'ifArgument':
      return yield* runBlock(frame, call.flag ? body : other);
    case 'repeat':
      for (let turn = 0; turn < 2 + Number(call.flag); turn++) yield* runBlock(frame, body);
      return;
    case 'whileData':
      for (let turn = 0; turn < 3 && isOdd(); turn++) yield* runBlock(frame, body);
      return;
    case 'try':
      try {
        return yield* runBlock(frame, body);
      } catch (error) {
        frame.observe('caught', String(error));
        return yield* runBlock(frame, other);
      }
    case 'finally':
      try {
        return yield* runBlock(frame, body);
      } finally {
        yield* runBlock(frame, other);
      }
    case 'nested':
      return world.compile(() => runWithoutPauses(runBlock(frame, body)))();
    case 'disable':
      return world.disable(() => runWithoutPauses(runBlock(frame, body)))();
  }
}

export function* runBlock(frame: Frame, block: readonly Statement[]): Execution {
  for (const statement of block)
    yield* 'body' in statement ? runCompound(frame, statement) : runSimple(frame, statement);
}
