import type { KernelReport } from '../backend/backend.js';
import { describeValue } from '../support/describe.js';
import { withRecorder } from '../tensor/recorder.js';
import { compileIn, originOf } from '../capture/compile.js';
import { Context } from '../capture/context.js';
import { opsOf } from './findings.js';
import type { Findings, FoundGraph } from './findings.js';
import { formatPage } from './page.js';
import { formatText } from './text.js';
import { settingsFrom } from '../capture/options.js';
import type { GraphBreak } from '../capture/reasons.js';

export interface GraphReport {
  /** The traced ops, by name. */
  readonly ops: readonly string[];
  /** One for each launch. A graph that could not be compiled has none. */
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
  /** Why graphs would run on the prebuilt kernels: a failure to compile, or a limit. */
  readonly fallbacks: readonly string[];
  toString(): string;
  /** One page that needs no other file, with each graph drawn before and after the passes. */
  toHtml(): string;
}

/**
 * Calls `fn` once, and reports the graphs and kernels that `compile` would make of it. Needs no C++ compiler. A function
 * that is compiled already is explained afresh, with its own `dynamic` and `recompileLimit`, and is left as it was.
 */
export async function explain<Args extends unknown[]>(
  fn: (...args: Args) => unknown,
  ...args: Args
): Promise<Explanation> {
  if (typeof fn !== 'function') throw new TypeError(`explain: expected a function, not ${describeValue(fn)}`);
  const origin = originOf(fn);
  const settings = settingsFrom({ dynamic: origin?.settings.dynamic, recompileLimit: origin?.settings.recompileLimit });

  const found: FoundGraph[] = [];
  const graphs: GraphReport[] = [];
  const breaks: GraphBreak[] = [];
  const fallbacks: string[] = [];
  const context = new Context(settings, {
    onGraph(traced, lowering, guards) {
      const { kernels, passes, program } = lowering;
      const source = program.modules.map((module) => module.source).join('\n');
      found.push({ traced, compiled: { ...lowering, source }, guards: guards.list() });
      graphs.push({ ops: opsOf(traced), kernels, guards: guards.describe(), passes, source });
    },
    onBreak: (graphBreak) => breaks.push(graphBreak),
    onFallback(reason, traced) {
      if (!fallbacks.includes(reason)) fallbacks.push(reason);
      if (traced === undefined) return;
      found.push({ traced, compiled: undefined, guards: [] });
      graphs.push({ ops: opsOf(traced), kernels: [], guards: [], passes: {}, source: '' });
    },
  });
  await withRecorder(null, () => compileIn(context, (origin?.fn ?? fn) as typeof fn)(...args));

  const name = typeof fn.name === 'string' && fn.name !== '' ? fn.name : 'function';
  const findings: Findings = { name, graphs: found, breaks, fallbacks };
  return { graphs, breaks, fallbacks, toString: () => formatText(findings), toHtml: () => formatPage(findings) };
}
