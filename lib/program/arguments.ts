// A prebuilt kernel's named arguments, to and from a launch's flat lists. native/prebuilt/arguments.h reads them.
import type { Scalar } from '../ir/node.js';
import type { Size } from '../ir/size.js';
import { cores, enums, signatures } from './abi.js';
import type { Choice, EnumName, ParameterKind, Signature, Signatures } from './abi.js';
import type { Place } from './place.js';
import type { Launch } from './program.js';

type Values = {
  operand: Place;
  'operand?': Place | undefined;
  'operand[]': readonly Place[];
  size: Size;
  'size[]': readonly Size[];
  'size[2]': readonly Size[];
  scalar: Scalar;
  'scalar[]': readonly Scalar[];
  flag: boolean;
} & { [Name in EnumName]: Choice<Name> };

type ArgumentsFor<S extends Signature> = { readonly [Name in keyof S]: Values[S[Name]] };

export type KernelName = keyof Signatures;
export type ArgumentsOf<Kernel extends KernelName> = ArgumentsFor<Signatures[Kernel]>;

/** A core, and its arguments. */
export type CoreCall = {
  [Core in Choice<'Core'>]: { readonly core: Core; readonly args: ArgumentsFor<(typeof cores)[Core]> };
}[Choice<'Core'>];

export interface FlatArguments {
  readonly operands: readonly Place[];
  /** A list's length, and whether an optional operand is present, are among these. */
  readonly sizes: readonly Size[];
  readonly scalars: readonly Scalar[];
}

type Item = Place | Size | Scalar;
type Value = Values[ParameterKind];

interface Storage {
  readonly list: keyof FlatArguments;
  /** Of the items. Without one, the launch has it among its sizes. */
  readonly count?: number;
}

const oneSize: Storage = { list: 'sizes', count: 1 };

/** The other kinds are one size each. */
const storages = new Map<ParameterKind, Storage>([
  ['operand', { list: 'operands', count: 1 }],
  ['operand?', { list: 'operands' }],
  ['operand[]', { list: 'operands' }],
  ['size[]', { list: 'sizes' }],
  ['size[2]', { list: 'sizes', count: 2 }],
  ['scalar', { list: 'scalars', count: 1 }],
  ['scalar[]', { list: 'scalars' }],
]);

const choicesOf = (kind: ParameterKind): readonly string[] | undefined => enums[kind as EnumName];

type Lists = Record<keyof FlatArguments, Item[]>;

/** Some eager ops come here on every call, so it makes no object that the launch does not keep. */
function flatten(signature: Signature, args: object): FlatArguments {
  const flat: Lists = { operands: [], sizes: [], scalars: [] };
  for (const name in signature) {
    const kind = signature[name];
    const value = (args as Record<string, Value>)[name];
    if (kind === 'operand') flat.operands.push(value as Place);
    else if (typeof value === 'boolean') flat.sizes.push(Number(value));
    else if (typeof value === 'string') flat.sizes.push(choicesOf(kind)?.indexOf(value) ?? -1);
    else append(flat, storages.get(kind) ?? oneSize, value);
  }
  return flat as FlatArguments;
}

function append(flat: Lists, { list, count }: Storage, value: Item | readonly Item[] | undefined): void {
  const isList = Array.isArray(value);
  if (count === undefined) flat.sizes.push(isList ? value.length : Number(value !== undefined));
  const items = flat[list];
  if (isList) for (const item of value as Item[]) items.push(item);
  else if (value !== undefined) items.push(value as Item);
}

/** A launch of a prebuilt kernel. */
export function prebuilt<Kernel extends KernelName>(
  kernel: Kernel,
  args: ArgumentsOf<Kernel>,
  work: Size,
  multiplyAdds?: Size,
): Launch {
  const { operands, sizes, scalars } = flatten(signatures[kernel], args);
  return { kernel, operands, sizes, scalars, work, multiplyAdds };
}

/** How the launch of a generated epilogue starts. */
export function coreArguments({ core, args }: CoreCall): FlatArguments {
  return flatten(cores[core], args);
}

/** Takes a signature's arguments from a launch's printed lists, and names them. Those that are absent are left out. */
export function nameArguments(signature: Signature, printed: Record<keyof FlatArguments, string[]>): string[] {
  return Object.entries<ParameterKind>(signature).flatMap(([name, kind]) => {
    const { list, count = Number(printed.sizes.shift()) } = storages.get(kind) ?? oneSize;
    const items = printed[list].splice(0, count);
    if (items.length === 0) return [];
    if (kind.endsWith(']')) return `${name}=[${items.join(', ')}]`;
    const choices = kind === 'flag' ? ['false', 'true'] : choicesOf(kind);
    return `${name}=${choices ? choices[Number(items[0])] : items[0]}`;
  });
}
