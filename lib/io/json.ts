import { isDeepStrictEqual } from 'node:util';
import { describeValue, messageOf } from '../support/describe.js';
import { refuseLfsPointer, withFile } from './files.js';
import { decoderFor } from './text.js';

const maxJsonBytes = 100_000_000;

export type JsonObject = Readonly<Record<string, unknown>>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const nanStandIn = '\0NaN';

/** Python also writes `NaN` and `Infinity`, which JSON does not have. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    const standIns: Readonly<Record<string, string | undefined>> = {
      NaN: JSON.stringify(nanStandIn),
      Infinity: '1e999',
    };
    const strict = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|NaN|Infinity/gs, (found) => standIns[found] ?? found);
    return JSON.parse(strict, (_, value: unknown) => (value === nanStandIn ? NaN : value));
  }
}

/** All of a file of settings or tables. */
export async function readSmallFile(path: string): Promise<Buffer> {
  const bytes = await withFile(path, (file, size) => {
    if (size > maxJsonBytes) throw new Error(`${path}: ${size} bytes of JSON are over the limit of ${maxJsonBytes}`);
    return file.readFile();
  });
  refuseLfsPointer(path, bytes);
  return bytes;
}

export function parseJsonFile(path: string, bytes: Uint8Array): unknown {
  try {
    return parseJson(decoderFor(bytes).decode(bytes));
  } catch (cause) {
    throw new Error(`${path}: is not valid JSON: ${messageOf(cause)}`, { cause });
  }
}

export async function readJson(path: string): Promise<unknown> {
  return parseJsonFile(path, await readSmallFile(path));
}

/**
 * A reader's account of the settings that transformers or sentence-transformers act on in its file. A key that is
 * `applied` or `inert` passes even if `refused` has it, so that readers can share one table.
 */
export interface SettingRules {
  /** The reader acts on these as Python does, or refuses the values for which it has no code. */
  readonly applied: readonly string[];
  /** Python reads these, but they cannot change a result. */
  readonly inert: readonly string[];
  /** The rest, each with the values besides null at which Python does nothing. */
  readonly refused: Readonly<Record<string, readonly unknown[]>>;
  /** For keyword arguments, which Python hands on whatever their names: a key that is not listed is refused too. */
  readonly closed?: boolean;
}

/** The fields of a JSON object, checked as they are read. One that is null counts as absent. */
export class Config {
  readonly fields: JsonObject;

  /** `source` starts each error. */
  constructor(
    readonly source: string,
    fields: unknown,
  ) {
    if (!isJsonObject(fields)) throw this.error(`expected a JSON object, not ${describeValue(fields)}`);
    this.fields = fields;
  }

  static async read(path: string): Promise<Config> {
    return new Config(path, await readJson(path));
  }

  /** The same, with these values for the keys that it does not have. A key that is null stays so. */
  withDefaults(defaults: JsonObject): Config {
    return new Config(this.source, { ...defaults, ...this.fields });
  }

  error(problem: string): Error {
    return new Error(`${this.source}: ${problem}`);
  }

  get(key: string): unknown {
    return Object.hasOwn(this.fields, key) ? (this.fields[key] ?? undefined) : undefined;
  }

  has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  object(key: string): Config {
    return new Config(`${this.source}: ${key}`, this.get(key) ?? {});
  }

  string(key: string, byDefault?: string): string {
    return this.checked(key, byDefault, 'a string', (value) => typeof value === 'string');
  }

  flag(key: string, byDefault: boolean): boolean {
    return this.checked(key, byDefault, 'true or false', (value) => typeof value === 'boolean');
  }

  /** A flag that Python takes for false where it is null, whatever its default. */
  isOn(key: string, byDefault: boolean): boolean {
    return this.flag(key, byDefault && this.fields[key] !== null);
  }

  number(key: string, byDefault?: number): number {
    return this.checked(
      key,
      byDefault,
      'a number',
      (value): value is number => typeof value === 'number' && !Number.isNaN(value),
    );
  }

  /** A finite number from 0 on, such as an epsilon. */
  nonNegative(key: string, byDefault?: number): number {
    const fits = (value: unknown): value is number => typeof value === 'number' && value >= 0 && value < Infinity;
    return this.checked(key, byDefault, 'a finite number that is not negative', fits);
  }

  count(key: string, byDefault?: number, limit = 2 ** 31): number {
    const isCount = (value: unknown): value is number =>
      typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= limit;
    return this.checked(key, byDefault, `a whole number from 1 to ${limit}`, isCount);
  }

  /** Refuses a value for which there is no code, by name. */
  oneOf<T>(key: string, supported: readonly T[], byDefault?: T): T {
    const value = this.get(key) ?? byDefault;
    if (value === undefined) throw this.error(`${key} is missing`);
    if (supported.includes(value as T)) return value as T;
    throw this.error(
      `${key} ${describeValue(value)} is not supported, only ${supported.map(describeValue).join(', ')}`,
    );
  }

  /** Refuses, by name, a setting that would change Python's result and that the reader does not apply. */
  checkSettings({ applied, inert, refused, closed = false }: SettingRules): void {
    for (const [key, value] of Object.entries(this.fields)) {
      if (value === null || applied.includes(key) || inert.includes(key)) continue;
      const isListed = Object.hasOwn(refused, key);
      if (!isListed && !closed) continue;
      const idle = isListed ? refused[key] : [];
      if (idle.some((other) => other === value || isDeepStrictEqual(other, value))) continue;
      const only = idle.length === 0 ? '' : `, only ${idle.map((other) => JSON.stringify(other)).join(', ')}`;
      throw this.error(`${typeof value === 'object' ? key : `${key} ${describeValue(value)}`} is not supported${only}`);
    }
  }

  private checked<T>(key: string, byDefault: T | undefined, kind: string, fits: (value: unknown) => value is T): T {
    const value = this.get(key) ?? byDefault;
    if (fits(value)) return value;
    throw this.error(value === undefined ? `${key} is missing` : `${key} must be ${kind}, not ${describeValue(value)}`);
  }
}
