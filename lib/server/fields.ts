import { isDeepStrictEqual } from 'node:util';
import { isJsonObject } from '../io/json.js';
import type { JsonObject } from '../io/json.js';
import { ApiError, invalid } from './errors.js';

/** The fields of a request, checked as they are read. One that is null counts as absent. */
export class Fields {
  private readonly fields: JsonObject;
  private readonly unread: Set<string>;

  /** `path` names an object inside the body. */
  constructor(
    fields: unknown,
    private readonly path = '',
  ) {
    if (!isJsonObject(fields))
      throw path === '' ? new ApiError(400, 'The body must be a JSON object.') : invalid(path, 'must be an object');
    this.fields = fields;
    this.unread = new Set(Object.keys(fields));
  }

  error(name: string, rule: string): ApiError {
    return invalid(this.pathOf(name), rule);
  }

  missing(name: string): never {
    throw this.error(name, 'is required');
  }

  get(name: string): unknown {
    this.unread.delete(name);
    return this.fields[name] ?? undefined;
  }

  object(name: string): Fields | undefined {
    const value = this.get(name);
    return value === undefined ? undefined : new Fields(value, this.pathOf(name));
  }

  list(name: string): readonly unknown[] | undefined {
    return this.checked(name, 'an array', Array.isArray);
  }

  string(name: string): string | undefined {
    return this.checked(name, 'a string', (value) => typeof value === 'string');
  }

  flag(name: string): boolean | undefined {
    return this.checked(name, 'true or false', (value) => typeof value === 'boolean');
  }

  number(name: string, least: number, most: number): number | undefined {
    const fits = (value: unknown): boolean => typeof value === 'number' && value >= least && value <= most;
    return this.checked(name, `a number from ${least} to ${most}`, fits);
  }

  integer(name: string, least = -Infinity, most = Infinity): number | undefined {
    const range = most < Infinity ? ` from ${least} to ${most}` : least > -Infinity ? ` of at least ${least}` : '';
    const fits = (value: unknown): boolean =>
      Number.isInteger(value) && Number(value) >= least && Number(value) <= most;
    return this.checked(name, `a whole number${range}`, fits);
  }

  choice<const Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    const kind = choices.map((choice) => `"${choice}"`).join(' or ');
    return this.checked(name, kind, (value) => choices.includes(value as Choice));
  }

  /** For fields that cannot change the answer. */
  ignore(...names: string[]): void {
    for (const name of names) this.unread.delete(name);
  }

  /** For a field that is not supported, but for the values at which it asks for nothing. */
  only(name: string, ...idle: unknown[]): void {
    const value = this.get(name);
    if (value === undefined || idle.some((other) => isDeepStrictEqual(other, value))) return;
    throw this.error(name, `is not supported, unless it is ${JSON.stringify(idle[0])}`);
  }

  /** A field that was skipped in silence could make an answer wrong. */
  refuseOthers(): void {
    for (const name of this.unread)
      if (this.fields[name] !== null) throw this.error(name.slice(0, 64), 'is not supported');
  }

  private pathOf(name: string): string {
    return this.path === '' ? name : `${this.path}.${name}`;
  }

  private checked<Value>(name: string, kind: string, fits: (value: unknown) => boolean): Value | undefined {
    const value = this.get(name);
    if (value === undefined || fits(value)) return value as Value | undefined;
    throw this.error(name, `must be ${kind}`);
  }
}

/** For a field that is a text, the ids of a text's tokens, or a list of either. */
export function textsOrIds(fields: Fields, name: string, most: number): string[] | number[][] {
  const value = fields.get(name) ?? fields.missing(name);
  const items: unknown[] = Array.isArray(value) && typeof value[0] !== 'number' ? value : [value];
  if (items.length < 1 || items.length > most) throw fields.error(name, `must have from 1 to ${most} texts`);
  if (items.every((item) => typeof item === 'string')) return items;
  const isIds = (item: unknown): item is number[] =>
    Array.isArray(item) && item.length > 0 && item.every(Number.isInteger);
  if (items.every(isIds)) return items;
  throw fields.error(name, 'must be a string, an array of token ids, or an array of either');
}
