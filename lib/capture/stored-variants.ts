// The cache by graph. A trace's variants are kept on disk with their guards and programs, so a new process skips the
// passes and the code generator. It may use any of them whose guards pass, whichever call it happens to get first.
import type { Backend } from '../backend/backend.js';
import { holds } from '../ir/symbols.js';
import { decodeProgram, encodeNumber, encodeProgramInSteps } from '../program/codec.js';
import type { ProgramData } from '../program/codec.js';
import type { Program } from '../program/program.js';
import { GraphCache } from '../runtime/graph-cache.js';
import type { IoTask } from '../runtime/io-task.js';
import { skippedPasses } from '../runtime/settings.js';
import { buildHash, hasCompiler } from '../runtime/toolchain.js';
import { runToEnd } from '../support/steps.js';
import type { Steps } from '../support/steps.js';
import type { Slot } from './guards.js';
import type { Settings } from './options.js';
import type { Specialisation } from './specialise.js';
import type { Step } from './trace-tree.js';

export interface StoredVariant extends Omit<Specialisation, 'steps'> {
  readonly program: Program;
}

interface Header extends Pick<Specialisation, 'dynamism' | 'outputs' | 'admitsEmpty'> {
  readonly numbers: readonly (number | string)[];
  readonly unstable: readonly number[];
}

const exactNumbers = (_: string, value: unknown): unknown => (typeof value === 'number' ? encodeNumber(value) : value);

/** Equal for traces that differ only in their numbers. */
export function textOfSteps(steps: readonly Step[]): string {
  const attrTexts = new Map<unknown, string>();
  let text = '';
  for (const { op, operands, sizeCount, attrs } of steps) {
    if (!attrTexts.has(attrs)) attrTexts.set(attrs, JSON.stringify(attrs, exactNumbers));
    text += `\n${op.name} ${operands.join()} ${sizeCount} ${attrTexts.get(attrs)}`;
  }
  return text;
}

/** Its key covers all that a program depends on, other than what its header and guards say. */
export function cacheFor(steps: readonly Step[], { facts }: Backend, { dynamic }: Settings): GraphCache {
  return new GraphCache(JSON.stringify([buildHash(), facts, skippedPasses(), dynamic]) + textOfSteps(steps));
}

/** Whether it gives right results for the request, if its program's guards pass too. */
function serves({ numbers, dynamism, outputs, unstable }: Header, request: Specialisation): boolean {
  return (
    dynamism.every((kind, slot) => kind !== 'fixed' || Object.is(Number(numbers[slot]), request.numbers[slot])) &&
    request.outputs.every((output) => outputs.includes(output)) &&
    [...request.unstable].every((position) => unstable.includes(position))
  );
}

/** Whether compiling would give nothing better: one that serves more of the expected calls, or packs more weights. */
function isAsGood(header: Header, request: Specialisation, slots: readonly Slot[]): boolean {
  const { dynamism, outputs, unstable, admitsEmpty } = header;
  return (
    (admitsEmpty || !request.admitsEmpty) &&
    outputs.length === request.outputs.length &&
    unstable.length === request.unstable.size &&
    request.dynamism.every((wanted, slot) =>
      wanted === 'fixed' ? dynamism[slot] === 'fixed' || !slots[slot].step.entry?.captured : dynamism[slot] !== 'fixed',
    )
  );
}

const countFixed = ({ dynamism }: Header): number => dynamism.filter((kind) => kind === 'fixed').length;

/** The most specialised one that is as good as a new one. With no compiler, any that serves is better than none. */
export function findVariant(
  cache: GraphCache,
  request: Specialisation,
  slots: readonly Slot[],
  { facts }: Backend,
): StoredVariant | undefined {
  const candidates = cache
    .read()
    .map(({ header, body }) => ({ header: JSON.parse(header) as Header, body }))
    .filter(({ header }) => serves(header, request))
    .map(({ header, body }) => ({ header, body, isGood: isAsGood(header, request, slots) }))
    .sort((a, b) => Number(b.isGood) - Number(a.isGood) || countFixed(b.header) - countFixed(a.header));
  for (const { header, body, isGood } of candidates) {
    if (!isGood && (facts.kind === 'cuda' || hasCompiler())) break;
    const variant = ifGuardsPass(header, JSON.parse(body) as ProgramData, request);
    if (variant !== undefined) return variant;
  }
  return undefined;
}

function ifGuardsPass(header: Header, body: ProgramData, request: Specialisation): StoredVariant | undefined {
  const program = decodeProgram(body);
  if (!program.guards.every((guard) => holds(guard, request.numbers))) return undefined;
  return { ...header, numbers: header.numbers.map(Number), unstable: new Set(header.unstable), program };
}

export interface EncodedVariant {
  readonly header: Header;
  readonly body: ProgramData;
}

export function encodeVariant(variant: StoredVariant): EncodedVariant {
  return runToEnd(encodeVariantInSteps(variant));
}

export function* encodeVariantInSteps(variant: StoredVariant): Steps<EncodedVariant> {
  const { numbers, dynamism, outputs, unstable, admitsEmpty, program } = variant;
  const header = { numbers: numbers.map(encodeNumber), dynamism, outputs, unstable: [...unstable], admitsEmpty };
  return { header, body: yield* encodeProgramInSteps(program) };
}

/** Nothing unless it serves the request. */
export function decodeVariant({ header, body }: EncodedVariant, request: Specialisation): StoredVariant | undefined {
  return serves(header, request) ? ifGuardsPass(header, body, request) : undefined;
}

export function storeVariant(cache: GraphCache, { header, body }: EncodedVariant): IoTask {
  return cache.add(() => ({ header: JSON.stringify(header), body: JSON.stringify(body) }));
}
