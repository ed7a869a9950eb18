import { backendOf } from '../backend/devices.js';
import { buildableInstructionSets, NoCompilerError, usableInstructionSets } from '../runtime/toolchain.js';
import { getOrAdd } from '../support/collections.js';
import { describeValue } from '../support/describe.js';
import { warnOnce } from '../support/log.js';
import { checkChoice } from '../tensor/arguments.js';
import type { Tensor } from '../tensor/tensor.js';
import { encodeFunction } from './codec.js';
import { graphPart, writeContainer } from './file.js';
import { generalise } from './generalise.js';
import type { Generalised } from './generalise.js';
import type { SymbolicSize } from './graph.js';
import { buildKernels } from './kernels.js';
import { functionFrom } from './load.js';
import { checkExamples } from './parameters.js';
import { Subject } from './subject.js';
import type { AnyFunction } from './subject.js';
import { formatVersion } from './version.js';
import { WeightTable } from './weights.js';
import type { WeightLayout } from './weights.js';

const op = 'exportCompiled';

/** This machine's, and those of the servers that a file is likely to go to. */
function usualTargets(): string[] {
  const [running] = usableInstructionSets();
  return buildableInstructionSets().filter((target) => target !== 'baseline' || target === running);
}

function checkTargets(targets: readonly string[]): string[] {
  if (!Array.isArray(targets)) throw new TypeError(`${op}: targets must be an array, not ${describeValue(targets)}`);
  const choices = buildableInstructionSets();
  return [
    ...new Set(
      Array.from(targets, (target: string) => checkChoice(op, `a target on ${process.arch}`, target, choices)),
    ),
  ];
}

async function kernelsFor(stored: Generalised, asked: readonly string[] | undefined): Promise<Map<string, Uint8Array>> {
  try {
    return await buildKernels(stored, asked ?? usualTargets());
  } catch (error) {
    if (asked !== undefined || !(error instanceof NoCompilerError)) throw error;
    warnOnce(`${op} found ${error.message}. The file has its graph and weights, but no kernels.`);
    return new Map();
  }
}

/** Throws what the function throws for arguments of these shapes, and computes nothing. */
export function checkTakes(fn: AnyFunction, args: readonly unknown[]): void {
  new Subject(fn, checkExamples([args]), []).traceExample(0);
}

export interface SaveSettings {
  readonly targets?: readonly string[] | undefined;
  /** The name of the symbolic size that a dimension of the first example has. */
  readonly nameOf?: (tensor: Tensor, dim: number) => string | undefined;
}

export async function save(
  fn: AnyFunction,
  given: readonly (readonly unknown[])[],
  path: string,
  settings: SaveSettings,
): Promise<{ sizes: readonly SymbolicSize[]; targets: readonly string[] }> {
  const targets = settings.targets === undefined ? undefined : checkTargets(settings.targets);
  const examples = checkExamples(given);
  const { exported, checked } = generalise(fn, examples, settings.nameOf);
  const [table, layouts] = [new WeightTable(), new Map<Tensor, WeightLayout>()];
  const encoded = encodeFunction(exported, (weight) => getOrAdd(layouts, weight, () => table.layoutOf(weight)));
  const graph = Buffer.from(JSON.stringify({ version: formatVersion, ...encoded }));
  const parts = new Map<string, Uint8Array>([[graphPart, graph]]);

  // The kernels are made from what a reader will get, which also shows that it can be read.
  const wantsKernels = targets === undefined ? examples.device === 'cpu' : targets.length > 0;
  const weights = wantsKernels ? table.vectors.map((vector) => vector.to(backendOf('cpu').device)) : table.vectors;
  const stored = { exported: functionFrom(path, { weights, parts }), checked };
  if (wantsKernels) for (const [name, bytes] of await kernelsFor(stored, targets)) parts.set(name, bytes);
  await writeContainer(path, { weights, parts });
  return { sizes: exported.sizes, targets: parts.size > 1 ? (targets ?? usualTargets()) : [] };
}
