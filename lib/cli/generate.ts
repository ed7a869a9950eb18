import { loadGenerator } from '../models/index.js';
import type { Prompt } from '../models/index.js';
import { messageOf } from '../support/describe.js';
import { UsageError } from './command.js';
import type { Command } from './command.js';
import { readLines } from './lines.js';
import { modelCommand } from './model.js';
import { print, printLine } from './output.js';

/** More than any model's length takes. */
const maxInputCharacters = 1 << 24;

function numberFrom(name: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (text.trim() === '' || Number.isNaN(Number(text))) throw new UsageError(`--${name} takes a number, not "${text}"`);
  return Number(text);
}

async function readPrompt(words: readonly string[]): Promise<string> {
  if (words.length > 0) return words.join(' ');
  if (process.stdin.isTTY) throw new UsageError('no prompt was given: see "tracefuse generate --help"');
  let text = '';
  for await (const lines of readLines('standard input', process.stdin)) {
    for (const line of lines) text += `${line}\n`;
    if (text.length > maxInputCharacters) throw new Error(`standard input: is over ${maxInputCharacters} characters`);
  }
  return text.slice(0, -1);
}

function chatOf(system: string | undefined, content: string): Prompt {
  return [...(system === undefined ? [] : [{ role: 'system', content: system }]), { role: 'user', content }];
}

export const generate: Command = modelCommand({
  summary: 'Answer or continue a prompt',
  usage: `generate [options] [prompt]

Prints a model's answer to the prompt as it is written, or its continuation if the model has
no chat template. With no prompt, it reads standard input.`,
  defaultModel: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  options: {
    system: { type: 'string', value: 'text', help: 'A system message to go first' },
    raw: { type: 'boolean', help: 'Continue the prompt, with no chat template' },
    'max-tokens': { type: 'string', short: 'n', value: 'n', help: "The most tokens to write (the model's, or 256)" },
    temperature: {
      type: 'string',
      short: 't',
      value: 't',
      help: "0 always takes the likeliest token (the model's; else 0)",
    },
    'top-k': { type: 'string', value: 'n', help: 'Draw from only so many of the likeliest tokens' },
    'top-p': { type: 'string', value: 'p', help: 'Draw from the fewest that have this share of the probability' },
    'min-p': {
      type: 'string',
      value: 'p',
      help: 'Draw from those that are at least this share as likely as the likeliest',
    },
    'repetition-penalty': { type: 'string', value: 'r', help: 'Above 1, makes tokens that have occurred less likely' },
    beams: {
      type: 'string',
      value: 'n',
      help: "Follow so many of the likeliest texts, and print the best (the model's)",
    },
    stop: { type: 'string', value: 'text', multiple: true, help: 'End before this text; may be repeated' },
    seed: { type: 'string', value: 'n', help: 'The same seed gives the same text' },
    int8: { type: 'boolean', help: 'Short for --quantize int8' },
  },
  async run({ values, positionals, load }) {
    const { system, raw, stop } = values;
    if (raw && system !== undefined) throw new UsageError('give --raw or --system, not both');
    const names = ['max-tokens', 'temperature', 'top-k', 'top-p', 'min-p', 'repetition-penalty', 'seed'] as const;
    const [maxTokens, temperature, topK, topP, minP, repetitionPenalty, seed] = names.map((name) =>
      numberFrom(name, values[name]),
    );
    const numBeams = numberFrom('beams', values.beams);
    const settings = { numBeams, maxTokens, temperature, topK, topP, minP, repetitionPenalty, stop, seed };
    // Before a model is downloaded.
    const { checkSettings } = await import('../models/decoders/options.js');
    try {
      checkSettings('generate', settings);
    } catch (cause) {
      throw new UsageError(messageOf(cause), { cause });
    }
    const text = await readPrompt(positionals);
    const generator = await load((name, shared) =>
      loadGenerator(name, { ...shared, quantize: shared.quantize ?? (values.int8 ? 'int8' : undefined) }),
    );
    const isChat = generator.takesMessages && !raw;
    if (system !== undefined && !isChat)
      throw new Error(`"${values.model}" has no chat template, so it takes no --system`);
    for await (const piece of generator.stream(isChat ? chatOf(system, text) : text, settings)) await print(piece);
    await printLine('');
  },
});
