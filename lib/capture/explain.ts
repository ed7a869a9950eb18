import type { KernelReport } from '../backend/backend.js';
import { withRecorder } from '../tensor/recorder.js';
import { compileIn } from './compile.js';
import { Context } from './context.js';
import { settingsFrom } from './options.js';
import { formatBreak } from './reasons.js';
import type { GraphBreak } from './reasons.js';

export interface GraphReport {
  /** The traced ops, by name. */
  readonly ops: readonly string[];
  /** One for each launch. */
  readonly kernels: readonly KernelReport[];
  readonly guards: readonly string[];
  /** How many rewrites each pass made. */
  readonly passes: Readonly<Record<string, number>>;
  /** The generated code. */
  readonly source: string;
}

export interface Explanation {
  readonly graphs: readonly GraphReport[];
  readonly breaks: readonly GraphBreak[];
  toString(): string;
}

function formatGraph({ ops, kernels, guards }: GraphReport, position: number): string[] {
  return [
    `graph ${position}: ${ops.length} ops in ${kernels.length} kernels, under ${guards.length} guards`,
    ...kernels.map((kernel) => `  ${kernel.name}: ${kernel.description}: ${kernel.ops.join(' ')}`),
  ];
}

/** Calls `fn` once, and reports the graphs and kernels that `compile` would make of it. Needs no C++ compiler. */
export async function explain<Args extends unknown[]>(
  fn: (...args: Args) => unknown,
  ...args: Args
): Promise<Explanation> {
  const graphs: GraphReport[] = [];
  const breaks: GraphBreak[] = [];
  const context = new Context(settingsFrom(undefined), {
    onGraph({ nodes }, { kernels, passes, source }, guards) {
      const ops = nodes.flatMap(({ kind, op }) => (kind === 'input' || kind === 'scalar' ? [] : [op.name]));
      graphs.push({ ops, kernels, guards: guards.describe(), passes, source });
    },
    onBreak: (found) => breaks.push(found),
  });
  await withRecorder(null, () => compileIn(context, fn)(...args));
  return { graphs, breaks, toString: () => [...graphs.flatMap(formatGraph), ...breaks.map(formatBreak)].join('\n') };
}
