import { describeValue } from '../support/describe.js';
import { checkArity } from '../tensor/arguments.js';
import { noteModule, weightsChanged } from '../tensor/weights.js';
import { Module } from './module.js';

/** Modules by name. It holds them as fields, which gives them PyTorch's keys. */
export class ModuleDict<Items extends Record<string, Module> = Record<string, Module>>
  extends Module
  implements Iterable<[string, Items[keyof Items]]>
{
  /** In the order in which they were given. Fields with names such as "10" would lose that. */
  readonly #keys = new Set<string>();

  /** From an object, or from pairs of a name and a module. */
  constructor(modules?: Items | Iterable<readonly [keyof Items & string, Items[keyof Items]]>) {
    super();
    checkArity('ModuleDict', arguments, 1);
    if (modules === undefined) return;
    if (
      typeof modules !== 'object' ||
      modules === null ||
      (modules instanceof Module && !(modules instanceof ModuleDict))
    )
      throw new TypeError(`ModuleDict: expected an object of modules, not ${describeValue(modules)}`);
    for (const pair of Symbol.iterator in modules ? (modules as Iterable<unknown>) : Object.entries(modules)) {
      if (!Array.isArray(pair))
        throw new TypeError(`ModuleDict: expected a name and a module, not ${describeValue(pair)}`);
      this.#hold(pair[0], pair[1]);
    }
  }

  /** The module of this name. It throws if there is none. */
  get<Key extends keyof Items & string>(key: Key): Items[Key] {
    checkArity('ModuleDict', arguments, 1);
    if (!this.has(key))
      throw new RangeError(`ModuleDict: has no module ${describeValue(key)}, only [${this.keys().join(', ')}]`);
    return (this as unknown as Items)[key];
  }

  /** Adds a module, or replaces the one of this name. */
  set<Key extends keyof Items & string>(key: Key, module: Items[Key]): this {
    checkArity('ModuleDict', arguments, 2);
    this.#hold(key, module);
    weightsChanged();
    return this;
  }

  #hold(key: unknown, module: unknown): void {
    if (typeof key !== 'string' || key === '' || key.includes('.'))
      throw new TypeError(`ModuleDict: a name must be a string with no dot, not ${describeValue(key)}`);
    if (key in this && !this.#keys.has(key))
      throw new TypeError(`ModuleDict: "${key}" is the name of one of its methods`);
    if (!(module instanceof Module))
      throw new TypeError(`ModuleDict: "${key}" is ${describeValue(module)}, not a module`);
    Object.assign(this, { [key]: module });
    this.#keys.add(key);
  }

  /** Whether it has a module of this name. */
  has(key: string): boolean {
    checkArity('ModuleDict', arguments, 1);
    noteModule(this);
    return this.#keys.has(key);
  }

  /** The names, in the order in which they were given. */
  keys(): (keyof Items & string)[] {
    checkArity('ModuleDict', arguments, 0);
    noteModule(this);
    return [...this.#keys];
  }

  /** The modules, in that order. */
  values(): Items[keyof Items][] {
    checkArity('ModuleDict', arguments, 0);
    return this.keys().map((key) => this.get(key));
  }

  *[Symbol.iterator](): Iterator<[string, Items[keyof Items]]> {
    for (const key of this.keys()) yield [key, this.get(key)];
  }
}
