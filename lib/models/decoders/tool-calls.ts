// Takes the calls of tools out of an answer as it is written.
import type { ToolFormat } from '../../io/chat/tool-format.js';
import { withoutMarks } from '../../io/grammar/protocol.js';
import type { ToolCall } from './answer-options.js';

/** Where the JSON object at the text's start ends, if it does. */
function endOfObject(text: string): number | undefined {
  let [depth, inString] = [0, false];
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '\\') at++;
    else if (text[at] === '"') inString = !inString;
    else if (!inString && text[at] === '{') depth++;
    else if (!inString && text[at] === '}' && --depth === 0) return at + 1;
  }
  return undefined;
}

export class ToolCallReader {
  /** What may be the start of the calls, or is the calls. Special tokens are there as their marks. */
  private held = '';
  private state: 'watching' | 'calls' | 'text' = 'watching';

  /** With no `trigger`, the calls can only be the whole answer. */
  constructor(
    private readonly format: ToolFormat,
    private readonly names: readonly string[],
    private readonly trigger: string | undefined,
  ) {}

  /** Returns the text that is now known to be no call. */
  push(piece: string): string {
    const { trigger, format } = this;
    const text = (this.held += piece);
    if (this.state !== 'watching') return this.release(this.state === 'text' ? text.length : 0);
    if (trigger === undefined) {
      if (text.startsWith(format.opening)) this.state = 'calls';
      else if (!format.opening.startsWith(text)) this.state = 'text';
      return this.release(this.state === 'text' ? text.length : 0);
    }
    let end = text.indexOf(trigger);
    if (end >= 0) this.state = 'calls';
    else for (end = 0; !trigger.startsWith(text.slice(end));) end++;
    return this.release(end);
  }

  /** The calls that are whole. What turned out to be none is text, unless it was cut short. */
  end(isFinished: boolean): { text: string; calls: ToolCall['function'][] } {
    const calls = this.state === 'calls' ? this.parse() : [];
    const isText = calls.length === 0 && (isFinished || (this.state === 'watching' && this.trigger !== undefined));
    return { text: this.release(isText ? this.held.length : 0), calls };
  }

  private parse(): ToolCall['function'][] {
    const { opening, middle, separator } = this.format;
    const calls: ToolCall['function'][] = [];
    for (let [rest, before]: [string, string?] = [this.held, opening]; before !== undefined; before = separator) {
      const name = this.names.find((each) => rest.startsWith(`${before}${each}${middle}{`));
      rest = rest.slice(`${before}${name}${middle}`.length);
      const end = endOfObject(rest);
      if (name === undefined || end === undefined) break;
      calls.push({ name, arguments: JSON.parse(rest.slice(0, end)) as Record<string, unknown> });
      rest = rest.slice(end);
    }
    return calls;
  }

  private release(length: number): string {
    const text = this.held.slice(0, length);
    this.held = this.held.slice(length);
    return withoutMarks(text);
  }
}
