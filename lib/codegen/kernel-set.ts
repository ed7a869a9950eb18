// A program's distinct kernels. Kernels that differ only in their constants are one, as the steps of an unrolled loop are.
// Every launch passes its constants. The source spells out those on which all launches agree, and reads the others.
import type { Scalar } from '../ir/node.js';
import { formatScalar } from '../ir/print.js';
import type { FusedKernel } from '../loops/schedule.js';
import { costOf, valuesUnder } from '../loops/value.js';
import { getOrAdd } from '../support/collections.js';

/** The C++ compiler makes far cheaper code of a division, a remainder or a power when it knows an operand. */
const costlyFrom = 6;

/** So many sets of such operands each get a kernel of their own. More are a loop's, and share one. */
const maxSpecialised = 4;

/** Stands in a kernel's text for the constant at this position among its launch's scalars. */
export function constantMark(position: number): string {
  return `@${position}@`;
}

export function costlyConstantsOf({ stores }: FusedKernel): string {
  return valuesUnder(stores.map(({ value }) => value))
    .filter((value) => costOf(value) >= costlyFrom)
    .flatMap(({ operands }) => operands.map((operand) => (operand.kind === 'scalar' ? operand.value : {})))
    .map((value) => (typeof value === 'number' ? formatScalar(value) : ''))
    .join();
}

/** Gives the text for a scalar. It has a value if that is the same in all launches. */
type Spelling = (position: number, value: number | undefined) => string;

export class KernelSet<Kernel extends { readonly body: string }> {
  private readonly entries: { readonly kernel: Kernel; readonly agreed: (number | undefined)[] }[] = [];
  private readonly positions = new Map<string, Map<string | undefined, number>>();

  /** Adds a launch of a kernel whose text is `key`, and returns that kernel's position. */
  add(key: string, kernel: Kernel, scalars: readonly Scalar[], costlyConstants = ''): number {
    const forms = getOrAdd(this.positions, key, () => new Map<string | undefined, number>());
    const form = forms.has(costlyConstants) || forms.size < maxSpecialised ? costlyConstants : undefined;
    const values = scalars.map((scalar) => (typeof scalar === 'number' ? scalar : undefined));
    const position = getOrAdd(forms, form, () => this.entries.push({ kernel, agreed: values }) - 1);
    const { agreed } = this.entries[position];
    values.forEach((value, at) => Object.is(value, agreed[at]) || (agreed[at] = undefined));
    return position;
  }

  /** Once all launches are in. */
  spelled(spell: Spelling): Kernel[] {
    return this.entries.map(({ kernel, agreed }) => ({
      ...kernel,
      body: kernel.body.replaceAll(/@(\d+)@/g, (_, at: string) => spell(Number(at), agreed[Number(at)])),
    }));
  }
}
