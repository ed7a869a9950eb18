import type { Prompt } from '../models/index.js';
import { messageOf } from '../support/describe.js';
import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { readLines } from './lines.js';
import { loadModel, modelOptions } from './model.js';
import { print, printLine } from './output.js';

const defaultModel = 'HuggingFaceTB/SmolLM2-135M-Instruct';

const usage = `Usage: tracefuse generate [options] [prompt]

Prints a model's answer to the prompt as it is written, or its continuation if the model has
no chat template. With no prompt, it reads standard input.

Options:
  -m, --model <name>       A model on the hub, or a folder (${defaultModel})
      --system <text>      A system message to go first
      --raw                Continue the prompt, with no chat template
  -n, --max-tokens <n>     The most tokens to write (the model's, or 256)
  -t, --temperature <t>    0 always takes the likeliest token (the model's; else 0)
      --top-k <n>          Draw from only so many of the likeliest tokens
      --top-p <p>          Draw from the fewest that have this share of the probability
      --min-p <p>          Draw from those that are at least this share as likely as the likeliest
      --repetition-penalty <r>
                           Above 1, makes tokens that have occurred less likely
      --stop <text>        End before this text; may be repeated
      --seed <n>           The same seed gives the same text
      --int8               Keep the weights in 8 bits
      --device <name>      cpu, cuda or cuda:1 (cpu)
      --revision <name>    A branch, tag or commit of the model (main)
      --offline            Use only what is cached
  -h, --help               Show this`;

const options = {
  model: { type: 'string', short: 'm', default: defaultModel },
  system: { type: 'string' },
  raw: { type: 'boolean' },
  'max-tokens': { type: 'string', short: 'n' },
  temperature: { type: 'string', short: 't' },
  'top-k': { type: 'string' },
  'top-p': { type: 'string' },
  'min-p': { type: 'string' },
  'repetition-penalty': { type: 'string' },
  stop: { type: 'string', multiple: true },
  seed: { type: 'string' },
  int8: { type: 'boolean' },
  ...modelOptions,
} as const;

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

export const generate: Command = {
  summary: 'Answer or continue a prompt',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    const { system, raw, stop } = values;
    if (raw && system !== undefined) throw new UsageError('give --raw or --system, not both');
    const names = ['max-tokens', 'temperature', 'top-k', 'top-p', 'min-p', 'repetition-penalty', 'seed'] as const;
    const [maxTokens, temperature, topK, topP, minP, repetitionPenalty, seed] = names.map((name) =>
      numberFrom(name, values[name]),
    );
    const settings = { maxTokens, temperature, topK, topP, minP, repetitionPenalty, stop, seed };
    // Before a model is downloaded.
    const { checkSettings } = await import('../models/decoders/options.js');
    try {
      checkSettings('generate', settings);
    } catch (cause) {
      throw new UsageError(messageOf(cause), { cause });
    }
    const text = await readPrompt(positionals);
    const generator = await loadModel(
      values,
      (models) => (name, hub) => models.loadGenerator(name, { ...hub, quantize: values.int8 ? 'int8' : undefined }),
    );
    const isChat = generator.takesMessages && !raw;
    if (system !== undefined && !isChat)
      throw new Error(`"${values.model}" has no chat template, so it takes no --system`);
    for await (const piece of generator.stream(isChat ? chatOf(system, text) : text, settings)) await print(piece);
    await printLine('');
  },
};
