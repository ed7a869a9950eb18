// A prebuilt kernel's named arguments, to and from a launch's flat lists. native/prebuilt/arguments.h reads them.
import type { Scalar } from '../ir/node.js';
import type { Size } from '../ir/size.js';
import { cores, enums, signatures } from './abi.js';
import type { Choice, EnumName, ParameterKind, Signature, Signatures } from './abi.js';
import type { Place } from './place.js';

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

/** The list that a kind's items are in, and how many there are, unless the launch says so. */
type Storage = readonly [list: keyof FlatArguments, count?: number];

const storages: Readonly<Partial<Record<ParameterKind, Storage>>> = {
  operand: ['operands', 1],
  'operand?': ['operands'],
  'operand[]': ['operands'],
  'size[]': ['sizes'],
  'size[2]': ['sizes', 2],
  scalar: ['scalars', 1],
  'scalar[]': ['scalars'],
};

const oneSize: Storage = ['sizes', 1];

const choicesOf = (kind: ParameterKind): readonly string[] | undefined => enums[kind as EnumName];

function itemsOf(kind: ParameterKind, value: Value): readonly Item[] {
  if (typeof value === 'string') return [choicesOf(kind)?.indexOf(value) ?? -1];
  if (typeof value === 'boolean') return [Number(value)];
  if (value === undefined) return [];
  return Array.isArray(value) ? value : [value as Item];
}

function flatten(signature: Signature, args: object): FlatArguments {
  const flat: Record<keyof FlatArguments, Item[]> = { operands: [], sizes: [], scalars: [] };
  for (const name in signature) {
    const [list, count] = storages[signature[name]] ?? oneSize;
    const items = itemsOf(signature[name], (args as Record<string, Value>)[name]);
    if (count === undefined) flat.sizes.push(items.length);
    for (const item of items) flat[list].push(item);
  }
  return flat as FlatArguments;
}

/** A launch of a prebuilt kernel. */
export function prebuilt<Kernel extends KernelName>(
  kernel: Kernel,
  args: ArgumentsOf<Kernel>,
  work: Size,
): FlatArguments & { readonly kernel: Kernel; readonly work: Size } {
  const { operands, sizes, scalars } = flatten(signatures[kernel], args);
  return { kernel, operands, sizes, scalars, work };
}

/** How the launch of a generated epilogue starts. */
export function coreArguments({ core, args }: CoreCall): FlatArguments {
  return flatten(cores[core], args);
}

/** Names the arguments of a prebuilt kernel's launch, which have been printed. Those that are absent are left out. */
export function nameArguments(kernel: KernelName, printed: Record<keyof FlatArguments, string[]>): string[] {
  return Object.entries<ParameterKind>(signatures[kernel]).flatMap(([name, kind]) => {
    const [list, count = Number(printed.sizes.shift())] = storages[kind] ?? oneSize;
    const items = printed[list].splice(0, count);
    if (items.length === 0) return [];
    if (kind.endsWith(']')) return `${name}=[${items.join(', ')}]`;
    const choices = kind === 'flag' ? ['false', 'true'] : choicesOf(kind);
    return `${name}=${choices ? choices[Number(items[0])] : items[0]}`;
  });
}
