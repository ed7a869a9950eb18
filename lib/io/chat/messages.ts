// A caller's messages, as transformers hands them to a template.
import { isJsonObject } from '../json.js';
import type { JsonObject } from '../json.js';
import { describeValue, messageOf } from '../../support/describe.js';

/** The template gets all of a message's fields as JSON, also those that are not listed here. */
export interface ChatMessage {
  /** Such as `system`, `user`, `assistant` or `tool`. */
  role: string;
  /** A text, or parts such as `{ type: 'text', text }` if the template reads those. Tool calls need none. */
  content: string | readonly object[] | null;
  name?: string;
  reasoning_content?: string;
  tool_calls?: readonly object[];
  tool_call_id?: string;
}

const maxMessages = 4096;

/** Templates know the same thing by several names. */
const reasoningFields = ['reasoning_content', 'thinking', 'reasoning'];

function normalize(op: string, message: unknown, index: number): JsonObject {
  const fields = Object.fromEntries(
    Object.entries(isJsonObject(message) ? message : {}).filter(([, value]) => value !== null),
  );
  const { role, content, tool_calls: calls } = fields;
  const hasContent =
    content === undefined ? calls !== undefined : typeof content === 'string' || Array.isArray(content);
  if (typeof role !== 'string' || !hasContent) {
    throw new TypeError(
      `${op}: message ${index} is ${describeValue(message)}, not { role, content } with a string as its role, and a string or an array as its content`,
    );
  }
  const reasoning = reasoningFields.map((name) => fields[name]).find((value) => value !== undefined);
  return reasoning === undefined ? fields : { thinking: reasoning, ...fields, reasoning_content: reasoning };
}

/** Copies them, so that the caller may go on to change them. `checkSize` gets their length as JSON. */
export function readMessages(
  op: string,
  messages: readonly unknown[],
  checkSize: (length: number) => void,
): JsonObject[] {
  if (messages.length === 0 || messages.length > maxMessages) {
    throw new RangeError(`${op}: expected 1 to ${maxMessages} messages, not ${messages.length}`);
  }
  let json: string;
  try {
    // The role and the content may be a class's getters, which JSON leaves out.
    json = JSON.stringify(
      messages.map((message) =>
        isJsonObject(message) ? { ...message, role: message.role, content: message.content } : message,
      ),
    );
  } catch (cause) {
    throw new TypeError(`${op}: the messages are not JSON: ${messageOf(cause)}`, { cause });
  }
  checkSize(json.length);
  return (JSON.parse(json) as unknown[]).map((message, index) => normalize(op, message, index));
}
