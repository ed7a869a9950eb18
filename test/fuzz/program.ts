// Whole programs as data: a function's statements, how it is compiled, and a sequence of calls.
import fc from 'fast-check';
import { numbersArbitrary, programArbitrary } from '../compiler/programs.js';
import type { Instruction } from '../compiler/programs.js';

export const registerCount = 3;
export const cacheCount = 2;

type Block = Statement[];

/** `to` and `from` are registers. `n` picks among a statement's forms. */
export type Simple =
  | {
      kind: (typeof arithmetic | typeof relations | typeof effects | typeof cacheWork | typeof breaks)[number];
      to: number;
      from: number;
      n: number;
    }
  | { kind: 'ops'; instructions: Instruction[]; n: number }
  | { kind: 'attend'; to: number; from: number; n: number; numbers: number[] };

export type Compound =
  | { kind: 'ifData' | 'ifArgument' | 'try'; from: number; body: Block; other: Block }
  | { kind: 'cond' | 'whileLoop' | 'scan'; from: number; body: Block; other: Block }
  | { kind: 'repeat' | 'whileData' | 'finally' | 'nested' | 'disable'; from: number; body: Block; other: Block };

export type Statement = Simple | Compound;

/** The kinds that run their `other` block, and what it is to them. */
export const secondBlocks: Partial<Record<Compound['kind'], string>> = {
  cond: 'else',
  whileLoop: 'with the condition',
  ifData: 'else',
  ifArgument: 'else',
  try: 'catch',
  finally: 'finally',
};

export interface CallSpec {
  /** The last is every register's last size. The third may or may not broadcast with the second. */
  sizes: [number, number, number, number];
  scalar: number;
  position: number;
  flag: boolean;
  weights: number;
  /** The results are read at once, and not only after the last call. */
  readNow: boolean;
}

export interface Program {
  statements: Block;
  calls: CallSpec[];
  /** `overlapped` is async, with two calls under way at once. */
  form: 'sync' | 'async' | 'overlapped' | 'generator';
  /** The caches start as two views of one buffer. */
  sharedCaches: boolean;
  dynamic: boolean | undefined;
  recompileLimit: number;
  backend: 'native' | 'background' | 'custom' | 'eager';
}

const arithmetic = ['scale', 'combine', 'view', 'weigh', 'random', 'state', 'index', 'indexPut'] as const;
const relations = ['broadcast', 'pad'] as const;
const effects = ['escape', 'reuse', 'throw', 'lookUp', 'pause'] as const;
const cacheWork = ['update', 'update', 'readCache', 'keepCache', 'alias', 'rewind'] as const;
const breaks = ['read', 'graphBreak', 'customOp', 'mask'] as const;

const register = fc.nat(registerCount - 1);
const simple = (kinds: readonly Exclude<Simple['kind'], 'ops' | 'attend'>[], weight: number) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constantFrom(...kinds), to: register, from: register, n: fc.nat(59) }),
});

const ops = (weight: number) => ({
  weight,
  arbitrary: fc.record({
    kind: fc.constant('ops'),
    instructions: programArbitrary.map((all) => all.slice(0, 6)),
    n: fc.nat(59),
  }),
});

const attend = (weight: number) => ({
  weight,
  arbitrary: fc.record({
    kind: fc.constant('attend'),
    to: register,
    from: register,
    n: fc.nat(59),
    numbers: numbersArbitrary,
  }),
});

/** A branch or loop that stays in the graph. Its statements have no effects, and read no value. */
function controlOf(depth: number, weight: number): fc.WeightedArbitrary<Statement> {
  const choices = [
    simple(['scale', 'combine', 'view', 'weigh', 'index', 'indexPut'], 14),
    attend(1),
    ops(1),
    simple(relations, 3),
    simple(['readCache', 'throw'], 1),
    ...(depth > 0 ? [controlOf(depth - 1, 2)] : []),
  ];
  const inner = (maxLength: number) => fc.array(fc.oneof<fc.WeightedArbitrary<Statement>[]>(...choices), { maxLength });
  const kind = fc.constantFrom('cond', 'whileLoop', 'scan');
  return { weight, arbitrary: fc.record({ kind, from: register, body: inner(3), other: inner(1) }) };
}

function blockOf(depth: number, maxLength: number, breakWeight: number): fc.Arbitrary<Block> {
  const choices: fc.WeightedArbitrary<Statement>[] = [
    simple(arithmetic, 12),
    simple(relations, 5),
    simple(effects, 6),
    simple(cacheWork, 10),
    simple(breaks, breakWeight),
    attend(2),
    ops(4),
  ];
  const compound = (kinds: Compound['kind'][], weight: number) => {
    const inner = blockOf(depth - 1, 3, breakWeight);
    const arbitrary = fc.record({ kind: fc.constantFrom(...kinds), from: register, body: inner, other: inner });
    choices.push({ weight, arbitrary });
  };
  if (depth > 0) {
    choices.push(controlOf(depth, 4));
    compound(['ifArgument', 'repeat', 'try', 'finally', 'nested'], 2 + breakWeight);
    compound(['ifData', 'whileData', 'disable'], breakWeight);
  }
  return fc.array(fc.oneof(...choices), { minLength: 1, maxLength });
}

const mostly = <T>(usual: T, ...others: T[]) =>
  fc.oneof({ weight: 3, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary: fc.constantFrom(...others) });

const leading = fc.constantFrom(2, 3, 1, 4, 5, 8, 17);

const callSpec: fc.Arbitrary<CallSpec> = fc
  .record({
    sizes: fc.tuple(
      mostly(2, 1, 3, 4),
      fc.oneof({ weight: 15, arbitrary: leading }, { weight: 1, arbitrary: fc.constant(0) }),
      mostly<number | undefined>(undefined, 1, 1, 2),
      mostly(16, 1, 2, 3, 17, 32),
    ),
    scalar: mostly(2, 0, -0, 1, -1, 3),
    position: fc.nat(70),
    flag: mostly(false, true),
    weights: mostly(0, 1, 2),
    readNow: fc.boolean(),
  })
  .map(({ sizes: [a, b, other, last], ...rest }) => ({ sizes: [a, b, other ?? b, last], ...rest }));

/** A call mostly takes the path of the one before it, and so meets a variant whose guards have to decide. */
const callsOf = (maxLength: number) =>
  fc.array(fc.tuple(callSpec, mostly(true, false)), { minLength: 2, maxLength }).map((drawn) => {
    const calls: CallSpec[] = [];
    for (const [call, follows] of drawn) {
      const previous = calls.at(-1);
      if (previous === undefined || !follows) calls.push(call);
      else
        calls.push({ ...call, flag: previous.flag, sizes: call.sizes.with(3, previous.sizes[3]) as CallSpec['sizes'] });
    }
    return calls;
  });

const form = fc.constantFrom('sync', 'sync', 'sync', 'async', 'overlapped', 'generator');

export const anyProgram: fc.Arbitrary<Program> = fc.record({
  statements: blockOf(2, 8, 3),
  calls: callsOf(6),
  form,
  sharedCaches: fc.boolean(),
  dynamic: fc.constantFrom(undefined, undefined, true, true, false),
  recompileLimit: mostly(8, 1, 2, 3),
  backend: mostly<Program['backend']>('native', 'background', 'custom', 'eager'),
});

/** Each variant costs a run of the C++ compiler, so these break less and have symbolic sizes from the start. */
export const programForKernels: fc.Arbitrary<Program> = fc.record({
  statements: blockOf(1, 4, 1),
  calls: callsOf(3),
  form,
  sharedCaches: fc.boolean(),
  dynamic: mostly<boolean | undefined>(true, undefined),
  recompileLimit: fc.constantFrom(1, 1, 2),
  backend: fc.constant('native'),
});
