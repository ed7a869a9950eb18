// One compiled form of a graph, from its specialisation to the kernels that run it.
import type { Backend, Compilation, Executable } from '../backend/backend.js';
import { printGraph } from '../ir/print.js';
import type { Guard } from '../ir/symbols.js';
import { NoCompilerError } from '../runtime/toolchain.js';
import { log } from '../support/log.js';
import { runToEnd } from '../support/steps.js';
import type { Context } from './context.js';
import { fallbacks } from './fallbacks.js';
import type { Fallback } from './fallbacks.js';
import { Guards } from './guards.js';
import type { Slot } from './guards.js';
import { specialise } from './specialise.js';
import type { Freedom, Specialisation } from './specialise.js';

export class Variant {
  readonly guards: Guards;
  readonly outputs: readonly number[];
  readonly freedom: readonly Freedom[];
  /** Among the graph's inputs, those that something is computed from once and kept. */
  readonly preparedInputs: readonly number[];
  /** None while it compiles, and for good if that fails. */
  executable: Executable | undefined;
  failure: Fallback | undefined;
  /** The same variant with what was learned since. It takes over once it has kernels. */
  successor: Variant | undefined;

  constructor(
    private readonly context: Context,
    backend: Backend,
    private readonly request: Specialisation,
    slots: readonly Slot[],
    /** How much its graph had learned about escapes and weights. */
    readonly lessons: number,
  ) {
    const { numbers, freedom, outputs } = request;
    const guardsWith = (relations: readonly Guard[]): Guards =>
      new Guards(
        slots,
        freedom.flatMap((kind, slot) => (kind === 'fixed' ? [slot] : [])),
        numbers,
        relations,
      );
    this.outputs = outputs;
    this.freedom = freedom;

    let compilation: Compilation | undefined;
    try {
      const { graph, assumptions } = specialise(request);
      log('graph', () => `\n${printGraph(graph)}`);
      compilation = runToEnd(backend.compile(graph));
      this.guards = guardsWith(assumptions.guards);
      context.observer?.onGraph(graph, compilation, this.guards);
    } catch (error) {
      this.guards = guardsWith([]);
      this.fail('generating code', error);
    }
    log('guards', () =>
      this.guards
        .describe()
        .map((guard) => `\n  ${guard}`)
        .join(''),
    );
    this.preparedInputs = compilation?.preparedInputs ?? [];
    if (compilation !== undefined && context.observer === undefined) this.build(compilation);
  }

  private build(compilation: Compilation): void {
    const { settings, stats } = this.context;
    const accept = (executable: Executable): void => {
      this.executable = executable;
      stats.compiles++;
      if (executable.fromCache) stats.cacheHits++;
    };
    const reject = (error: unknown): void => this.fail('building kernels', error);
    try {
      const executable = compilation.loadCached() ?? (settings.background ? undefined : compilation.compileNow());
      if (executable === undefined) this.context.track(compilation.compileInBackground().then(accept, reject));
      else accept(executable);
    } catch (error) {
      reject(error);
    }
  }

  private fail(stage: string, error: unknown): void {
    this.failure =
      error instanceof NoCompilerError
        ? fallbacks.noCompiler(error)
        : fallbacks.failed(this.request.steps[0].site, stage, error);
    this.context.warnOfFallback(this.failure);
  }
}
