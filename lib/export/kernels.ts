// The parts of a file that spare a compiler: programs, and their kernels for some instruction sets. They belong to one
// build of tracefuse, and are trusted as native code is.
import { createHash } from 'node:crypto';
import { backendOf } from '../backend/devices.js';
import type { Observer, ShippedVariants } from '../capture/context.js';
import type { Specialisation } from '../capture/specialise.js';
import { decodeVariant, encodeVariant, textOfSteps } from '../capture/stored-variants.js';
import type { EncodedVariant, StoredVariant } from '../capture/stored-variants.js';
import type { Module } from '../program/program.js';
import { adoptLibrary, libraryFor } from '../runtime/kernel-loader.js';
import { buildHash, cacheKey, usableInstructionSets } from '../runtime/toolchain.js';
import { getOrAdd } from '../support/collections.js';
import { messageOf } from '../support/describe.js';
import { warnOnce } from '../support/log.js';
import type { Generalised } from './generalise.js';
import { Runner } from './runner.js';

const programsPart = 'programs.json';
const kernelsPart = (key: string): string => `kernels/${key}.so`;

interface Programs {
  readonly build: string;
  /** `graph` is a hash of the trace that it serves. */
  readonly variants: readonly (EncodedVariant & { readonly graph: string })[];
}

function hashOf({ steps }: Specialisation): string {
  return createHash('sha256').update(textOfSteps(steps)).digest('hex');
}

/** The variants that `compile` would come to after a call at each of the checked sizes. */
function lowerAll({ exported, checked }: Generalised): { request: Specialisation; variant: StoredVariant }[] {
  const lowered: { request: Specialisation; variant: StoredVariant }[] = [];
  const observer: Observer = {
    onGraph: (_, { program }, __, request) => void lowered.push({ request, variant: { ...request, program } }),
    onBreak: () => {},
    onFallback: (reason) => warnOnce(`${reason}. The export will run it on the slower prebuilt kernels.`),
  };
  const runner = new Runner(exported, 'exportCompiled', backendOf('cpu').device, { observer });
  const isWithin = (sizes: readonly number[]): boolean =>
    exported.sizes.every(({ min, max }, symbol) => sizes[symbol] >= min && sizes[symbol] <= max);
  const all = [...exported.graphs.flatMap(({ examples }) => examples), ...checked].filter(isWithin);
  for (const sizes of all) runner.rehearse(sizes);
  for (const sizes of all) runner.precompile(sizes);
  return lowered;
}

/** The function's weights are on the CPU. */
export async function buildKernels(
  generalised: Generalised,
  targets: readonly string[],
): Promise<Map<string, Uint8Array>> {
  const lowered = lowerAll(generalised);
  const libraries = new Map<string, Promise<Uint8Array>>();
  for (const module of lowered.flatMap(({ variant }) => variant.program.modules)) {
    if (module.names.length === 0) continue;
    for (const target of targets)
      void getOrAdd(libraries, kernelsPart(cacheKey(module.source, target)), () => libraryFor(module, target));
  }
  // No compiler is left running behind an error.
  await Promise.allSettled(libraries.values());
  const programs: Programs = {
    build: buildHash(),
    variants: lowered.map(({ request, variant }) => ({ graph: hashOf(request), ...encodeVariant(variant) })),
  };
  const parts = new Map<string, Uint8Array>([[programsPart, Buffer.from(JSON.stringify(programs))]]);
  for (const [name, library] of libraries) parts.set(name, await library);
  return parts;
}

function adoptKernels(path: string, parts: ReadonlyMap<string, Uint8Array>, module: Module): boolean {
  if (module.names.length === 0) return true;
  const library = usableInstructionSets()
    .map((target) => parts.get(kernelsPart(cacheKey(module.source, target))))
    .find((bytes) => bytes !== undefined);
  try {
    if (library === undefined)
      throw new Error(`it has none for ${usableInstructionSets().join(' or ')} on ${process.arch}`);
    adoptLibrary(module, library);
    return true;
  } catch (error) {
    warnOnce(`${path}: its kernels cannot be used (${messageOf(error)}), so its graph is compiled here.`);
    return false;
  }
}

/** Nothing if the file has no programs that this build can run. */
export function shippedIn(path: string, parts: ReadonlyMap<string, Uint8Array>): ShippedVariants | undefined {
  const bytes = parts.get(programsPart);
  if (bytes === undefined) return undefined;
  const { build, variants } = JSON.parse(new TextDecoder().decode(bytes)) as Programs;
  if (build !== buildHash()) {
    warnOnce(
      `${path}: its kernels are those of another release of tracefuse, so its graph is compiled here. Export it again.`,
    );
    return undefined;
  }
  return (request) => {
    const graph = hashOf(request);
    for (const encoded of variants) {
      const variant = encoded.graph === graph ? decodeVariant(encoded, request) : undefined;
      if (variant?.program.modules.every((module) => adoptKernels(path, parts, module)) === true) return variant;
    }
    return undefined;
  };
}
