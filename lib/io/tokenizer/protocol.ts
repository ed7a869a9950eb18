// What passes between a thread and its tokenizer process. A message is a list of jobs, and its reply their outcomes.
import { deserialize, serialize } from 'node:v8';
import type { JsonObject } from '../json.js';
import type { TemplatePart } from './template.js';

export interface SourceFile {
  readonly path: string;
  readonly bytes: Uint8Array;
}

/** All that a tokenizer is made from, so that a new process needs no file. */
export interface Source {
  /** One of `tokenizerClasses`. */
  readonly className: string;
  readonly settings: { readonly source: string; readonly fields: JsonObject };
  /** By their names in the model's folder. */
  readonly files: Readonly<Record<string, SourceFile | undefined>>;
  readonly lowerCase: boolean;
}

/** The tokens in the order of their ids, joined, and where each ends. */
export interface Vocabulary {
  readonly tokens: string;
  readonly ends: Uint32Array;
}

/** What the thread needs to know of a tokenizer. */
export interface Description {
  readonly added: readonly { readonly id: number; readonly content: string; readonly special: boolean }[];
  /** The special tokens that have names, such as `bos_token`. */
  readonly named: Readonly<Record<string, string>>;
  readonly decoder: JsonObject | null;
  readonly templates: readonly [single: TemplatePart[], pair: TemplatePart[]];
  readonly padId: number;
  readonly padsLeft: boolean;
  readonly truncatesLeft: boolean;
  readonly isBpe: boolean;
  /** Whether a token that goes on with a word has a prefix, such as WordPiece's `##`. */
  readonly marksSubwords: boolean;
}

export type Span = readonly [start: number, end: number];

export interface EncodeTask {
  readonly kind: 'encode';
  readonly text: string;
  /** The most tokens to give, from the start or from the end. */
  readonly count: number;
  readonly fromEnd?: boolean;
  /** The text is the start of a longer one. The answer is then undefined unless the rest cannot change it. */
  readonly isCut?: boolean;
  readonly withOffsets?: boolean;
  readonly withWords?: boolean;
  /** The ids of control tokens, and the sorted spans in which they are only text. */
  readonly guard?: { readonly control: readonly number[]; readonly plain: readonly Span[] };
}

/** With no special tokens added. */
export interface Tokens {
  readonly ids: number[];
  /** A start and an end for each token, in UTF-16 code units. */
  readonly offsets?: Uint32Array;
  /** The number of each token's word. */
  readonly words?: (number | null)[];
}

export type Task =
  | EncodeTask
  | { readonly kind: 'describe' }
  | { readonly kind: 'vocabulary' }
  | { readonly kind: 'decode'; readonly tokens: readonly string[] }
  | { readonly kind: 'forget' };

export type Answer<Asked extends Task> = {
  encode: Tokens | undefined;
  describe: Description;
  vocabulary: Vocabulary;
  decode: string;
  forget: undefined;
}[Asked['kind']];

export interface Job {
  readonly tokenizer: number;
  /** Until the process is known to have the tokenizer. */
  readonly source?: Source;
  readonly task: Task;
}

export type Outcome = { readonly answer: unknown } | { readonly error: string };

/** Replies on one socket may come in any order, and repeat their message's `serial`. */
export interface Message<Item> {
  readonly serial: number;
  readonly items: readonly Item[];
}

const headerBytes = 4;

export function frame<Item>(message: Message<Item>): Buffer {
  const body = serialize(message);
  const framed = Buffer.allocUnsafe(headerBytes + body.length);
  body.copy(framed, framed.writeUInt32LE(body.length));
  return framed;
}

/** Finds the messages in a stream of chunks. */
export class MessageReader<Item> {
  private chunks: Buffer[] = [];
  private bytes = 0;
  private wanted = headerBytes;

  push(chunk: Buffer): Message<Item>[] {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    if (this.bytes < this.wanted) return [];
    const messages: Message<Item>[] = [];
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    while (rest.length >= (this.wanted = headerBytes + (rest.length < headerBytes ? 0 : rest.readUInt32LE()))) {
      messages.push(deserialize(rest.subarray(headerBytes, this.wanted)) as Message<Item>);
      rest = rest.subarray(this.wanted);
    }
    this.chunks = rest.length === 0 ? [] : [rest];
    this.bytes = rest.length;
    return messages;
  }
}
