import { describeValue } from '../support/describe.js';
import { checkChoice, checkFlag, checkInteger, checkOptions } from '../tensor/arguments.js';
import type { CustomBackend } from './custom-backend.js';

export interface CompileOptions {
  /** Serve on the prebuilt kernels while compiling. With `false`, a call waits for its kernels. The default is `true`. */
  background?: boolean;
  /** Throw on a graph break, a failed compile or a limit, instead of carrying on. */
  fullgraph?: boolean;
  /** By default, sizes start fixed and become symbolic when they change. `true`: from the start. `false`: never. */
  dynamic?: boolean;
  /** The most variants of one graph. Past it, calls run on the prebuilt kernels. The default is 8. */
  recompileLimit?: number;
  /**
   * A promise that the function's ops depend on its arguments alone. A warm call then does not run it. New weights of
   * modules and random draws are still seen.
   */
  pure?: boolean;
  /** What runs the graphs: generated kernels (the default), the prebuilt ones, or a function of your own. */
  backend?: 'native' | 'eager' | CustomBackend;
}

export type Settings = Readonly<Required<Omit<CompileOptions, 'dynamic'>> & Pick<CompileOptions, 'dynamic'>>;

export function settingsFrom(options: CompileOptions | undefined): Settings {
  const checked = checkOptions('compile', options, [
    'background',
    'fullgraph',
    'dynamic',
    'recompileLimit',
    'pure',
    'backend',
  ]);
  const {
    background = true,
    fullgraph = false,
    dynamic,
    recompileLimit = 8,
    pure = false,
    backend = 'native',
  } = checked;
  if (checkInteger('compile', 'recompileLimit', recompileLimit) < 1) {
    throw new RangeError(`compile: recompileLimit must be at least 1, not ${recompileLimit}`);
  }
  if (backend !== 'native' && backend !== 'eager' && typeof backend !== 'function') {
    throw new TypeError(`compile: backend must be "native", "eager" or a function, not ${describeValue(backend)}`);
  }
  return {
    background: checkFlag('compile', 'background', background),
    fullgraph: checkFlag('compile', 'fullgraph', fullgraph),
    dynamic: checkChoice('compile', 'dynamic', dynamic, [undefined, true, false]),
    recompileLimit,
    pure: checkFlag('compile', 'pure', pure),
    backend,
  };
}
