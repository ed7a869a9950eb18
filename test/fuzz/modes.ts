// The ways in which a program is run beside eager code.
import * as tf from '../../lib/index.js';
import { withSentinels } from '../support/sentinels.js';
import { compareWithEager } from './compare.js';
import { compareExported } from './exported.js';
import type { Program, Statement } from './program.js';

export interface Mode {
  /** The program that both sides run: as much of it as this mode allows. */
  restrict(program: Program): Program;
  /** Throws at a difference, and returns totals. */
  compare(program: Program, kernels: boolean): Promise<Partial<Record<string, number>>>;
}

type Kinds = readonly Statement['kind'][];

const withState: Kinds = ['state', 'escape', 'reuse', 'update', 'keepCache', 'alias', 'rewind'];
const withBreaks: Kinds = ['read', 'graphBreak', 'customOp', 'mask', 'ifData', 'whileData', 'disable'];

function without(kinds: Kinds, block: readonly Statement[]): Statement[] {
  return block
    .filter(({ kind }) => !kinds.includes(kind))
    .map((statement) =>
      'body' in statement
        ? { ...statement, body: without(kinds, statement.body), other: without(kinds, statement.other) }
        : statement,
    );
}

export const modes = {
  traced: {
    restrict: (program) => program,
    compare: (program) => compareWithEager(program, { returnsObservations: false, compile: tf.compile }),
  },
  pure: {
    // Each call comes three times, the last of which can be a replay. Then all come back, on other sizes too.
    restrict: ({ statements, calls, ...rest }) => ({
      ...rest,
      form: 'sync',
      // A break is allowed, but rules out a replay, so only some programs keep theirs.
      statements: without(statements.length % 3 === 0 ? withState : [...withState, ...withBreaks], statements),
      calls: [
        ...calls.flatMap((call) => [call, call, call]),
        ...calls,
        ...calls.slice(0, 2).flatMap(({ sizes }) => [0, 1].map(() => ({ ...calls[calls.length - 1], sizes }))),
      ],
    }),
    compare: (program) =>
      compareWithEager(program, {
        returnsObservations: true,
        compile: (fn, options) => tf.compile(fn, { ...options, pure: true }),
      }),
  },
  exported: {
    restrict: ({ statements, ...rest }) => ({
      ...rest,
      form: 'sync',
      statements: without([...withState, ...withBreaks], statements),
    }),
    compare: (program, kernels) => withSentinels(() => compareExported(program, kernels)),
  },
} satisfies Record<string, Mode>;

export type ModeName = keyof typeof modes;

/** A traced program may do the most and costs the least, so half of all seeds are for those. */
export const modeFor = (seed: number) => (['exported', 'traced', 'pure', 'traced'] as const)[seed % 4];
