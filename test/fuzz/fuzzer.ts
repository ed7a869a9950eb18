import fc from 'fast-check';
import type { Plan } from '../../lib/execute/bind.js';
import { dispatcher, wrapDispatcher } from '../../lib/execute/dispatch.js';
import type { Wrapper } from '../../lib/execute/dispatch.js';
import type { Submission } from '../../lib/runtime/queue.js';
import { modeFor, modes } from './modes.js';
import type { ModeName } from './modes.js';
import { printProgram } from './print.js';
import { anyProgram, programForKernels, secondBlocks } from './program.js';
import type { Compound, Program, Statement } from './program.js';
import { withoutCompiler } from './without-compiler.js';

export interface FuzzJob {
  count: number;
  seed: number;
  /** By default, it follows from the seed. */
  mode?: ModeName;
  /** On generated kernels, and not on the stand-in for the C++ compiler. */
  kernels: boolean;
  /** The most smaller programs to try after a failure. */
  shrinks: number;
}

const summed = [
  'calls',
  'replays',
  'graphBreaks',
  'compiles',
  'compiledRuns',
  'eagerRuns',
  'exports',
  'symbolicExports',
  'declinedCalls',
] as const;

const isControl = ({ kind }: Statement) => kind === 'cond' || kind === 'whileLoop' || kind === 'scan';
const isIndexing = ({ kind }: Statement) => kind === 'index' || kind === 'indexPut' || kind === 'mask';
const isAttention = ({ kind }: Statement) => kind === 'attend';

type Test = (statement: Statement) => boolean;

function holds(test: Test): Test {
  const within = ({ kind, body, other }: Compound) => (kind in secondBlocks ? [...body, ...other] : body);
  return (statement) => test(statement) || ('body' in statement && within(statement).some(holds(test)));
}

/** The totals count the programs that have a statement of each of these kinds. */
const features = {
  withControlFlow: isControl,
  withIndexing: isIndexing,
  withIndexingInBodies: (statement) => isControl(statement) && holds(isIndexing)(statement),
  withScoreFunctions: isAttention,
  withScoreFunctionsInBodies: (statement) => isControl(statement) && holds(isAttention)(statement),
} satisfies Record<string, Test>;

type Total = 'programs' | 'onKernels' | ModeName | keyof typeof features | (typeof summed)[number];

export interface FuzzResult {
  totals: Partial<Record<Total, number>>;
  /** The smallest failing program that was found, and its error. */
  failure?: string;
}

/** Notes whether a plan has launched a generated kernel. */
class KernelWatch implements Wrapper {
  inner = dispatcher;
  seen = false;

  allocate(byteLength: number) {
    return this.inner.allocate(byteLength);
  }

  submit(submission: Submission, plan: Plan, numbers: readonly number[]) {
    this.seen ||= plan.launches.some(({ kernel }) => typeof kernel === 'number');
    return this.inner.submit(submission, plan, numbers);
  }
}

export async function fuzz({ count, seed, mode = modeFor(seed), kernels, shrinks }: FuzzJob): Promise<FuzzResult> {
  const totals: FuzzResult['totals'] = {};
  const add = (name: Total, amount: number) => (totals[name] = (totals[name] ?? 0) + amount);
  let failure: string | undefined;
  let tries = 0;

  async function check(drawn: Program) {
    if (failure !== undefined && tries++ >= shrinks) return;
    const program = modes[mode].restrict(drawn);
    const watch = new KernelWatch();
    const unwrap = wrapDispatcher(watch);
    const stats: Partial<Record<string, number>> = await modes[mode]
      .compare(program, kernels)
      .catch((error: unknown) => {
        failure = `${mode}: ${printProgram(program)}\n${error instanceof Error ? error.stack : String(error)}`;
        throw error;
      })
      .finally(unwrap);
    if (failure !== undefined) return;
    // One that ran no generated kernel says nothing about them, so another is drawn in its place.
    fc.pre(!kernels || watch.seen);
    add('programs', 1);
    add('onKernels', Number(kernels));
    add(mode, 1);
    for (const [name, test] of Object.entries(features))
      add(name as Total, Number(program.statements.some(holds(test))));
    for (const name of summed) add(name, stats[name] ?? 0);
  }

  const property = fc.asyncProperty(kernels ? programForKernels : anyProgram, check);
  const run = () => fc.check(property, { numRuns: count, seed, endOnFailure: shrinks === 0 });
  const { failed } = await (kernels ? run() : withoutCompiler(run));
  return { totals, failure: failed ? (failure ?? 'too many programs ran no generated kernel') : undefined };
}
