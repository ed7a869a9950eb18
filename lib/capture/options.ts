import { checkChoice, checkFlag, checkInteger, checkOptions } from '../tensor/arguments.js';

export interface CompileOptions {
  /** Serve on the prebuilt kernels while compiling. With `false`, a call waits for its kernels. The default is `true`. */
  background?: boolean;
  /** Throw on a graph break, a failed compile or a limit, instead of carrying on. */
  fullgraph?: boolean;
  /** By default, sizes start fixed and become symbolic when they change. `true`: from the start. `false`: never. */
  dynamic?: boolean;
  /** The most variants of one graph. Past it, calls run on the prebuilt kernels. The default is 8. */
  recompileLimit?: number;
}

export type Settings = Readonly<Required<Omit<CompileOptions, 'dynamic'>> & Pick<CompileOptions, 'dynamic'>>;

export function settingsFrom(options: CompileOptions | undefined): Settings {
  const checked = checkOptions('compile', options, ['background', 'fullgraph', 'dynamic', 'recompileLimit']);
  const { background = true, fullgraph = false, dynamic, recompileLimit = 8 } = checked;
  if (checkInteger('compile', 'recompileLimit', recompileLimit) < 1) {
    throw new RangeError(`compile: recompileLimit must be at least 1, not ${recompileLimit}`);
  }
  return {
    background: checkFlag('compile', 'background', background),
    fullgraph: checkFlag('compile', 'fullgraph', fullgraph),
    dynamic: checkChoice('compile', 'dynamic', dynamic, [undefined, true, false]),
    recompileLimit,
  };
}
