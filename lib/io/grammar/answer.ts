// The grammar of a whole answer.
import { SchemaWriter } from './json-schema.js';
import type { AnswerForm, ToolCalls } from './protocol.js';
import { byteClass, empty, literal, Rules } from './rules.js';
import type { Range } from './rules.js';

export interface AnswerGrammar {
  readonly source: string;
  /** The bounds of strings, by the numbers of their marks. */
  readonly lengths: readonly Range[];
  /** Any text may come before this. */
  readonly trigger?: string;
}

/** From the first call's name to the end of the last call. */
function writeCalls(rules: Rules, lengths: Range[], { format, tools }: ToolCalls): string {
  const ways = tools.map(({ name, parameters }) => {
    const writer = new SchemaWriter(rules, lengths, `the parameters of ${name}`, parameters);
    return `${literal(name + format.middle)} ${writer.write({ type: ['object'] })}`;
  });
  const call = rules.add(ways.join(' | '));
  const others = format.separator === undefined ? '' : `(${literal(format.separator)} ${call})*`;
  return `${call} ${others} ${literal(format.closing)}`;
}

/** Any text that does not start as the calls do, and has no mark of a length. */
function writeOtherText(rules: Rules, opening: string): string {
  const first = Buffer.from(opening)[0];
  const bytes = (...ranges: Range[]): string => byteClass([[1, 2], ...ranges]);
  const rest = rules.loop((self) => `${empty} | ${bytes([4, 0xff])} ${self}`);
  return `${empty} | ${bytes([4, first - 1], [first + 1, 0xff])} ${rest}`;
}

export function writeAnswer({ schema, calls }: AnswerForm): AnswerGrammar {
  const [rules, lengths]: [Rules, Range[]] = [new Rules(), []];
  const value = schema === undefined ? undefined : new SchemaWriter(rules, lengths, 'the schema', schema).write();
  if (calls === undefined) return { source: rules.print(value ?? empty), lengths };
  const { opening, trigger } = calls.format;
  const named = writeCalls(rules, lengths, calls);
  const whole = `${literal(opening)} ${named}`;
  if (calls.areRequired) return { source: rules.print(whole), lengths };
  if (value !== undefined || trigger === undefined)
    return { source: rules.print(`${whole} | ${value ?? writeOtherText(rules, opening)}`), lengths };
  const rest = rules.add(`${literal(opening.slice(trigger.length))} ${named}`);
  const dispatch = `TagDispatch((${literal(trigger)}, ${rest}), stop_eos=true, stop_str=(), loop_after_dispatch=false)`;
  return { source: rules.print(dispatch), lengths, trigger };
}
