// Compiling ahead of the first real call. Its stand-in's results are not wanted, and on the prebuilt kernels they would
// cost a plan of their own, and weights packed in forms that the generated kernels do not use.
let precompiling = false;
let rehearsing = false;

/** The compiled functions that `work` calls start to compile. Their results are computed only if they are used. */
export function precompile(work: () => unknown): void {
  const before = precompiling;
  precompiling = true;
  try {
    work();
  } finally {
    precompiling = before;
  }
}

export function isPrecompiling(): boolean {
  return precompiling;
}

/** Likewise, but nothing is compiled yet: the graphs only note which of their numbers change from call to call. */
export function rehearse(work: () => unknown): void {
  const before = rehearsing;
  rehearsing = true;
  try {
    precompile(work);
  } finally {
    rehearsing = before;
  }
}

export function isRehearsing(): boolean {
  return rehearsing;
}
