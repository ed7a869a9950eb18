import type { ChatMessage, GenerateOptions, Generation, TokenLogprob } from '../models/index.js';
import { Fields } from './fields.js';
import { finite, generationRoute } from './generation.js';
import type { Logprobs } from './generation.js';
import { Rows, ValueCounter } from './json.js';
import type { Route } from './route.js';

const roles = ['system', 'developer', 'user', 'assistant', 'tool'] as const;

/** Most templates take only a string. */
function readContent(message: Fields, path: string): string | undefined {
  const content = message.get('content');
  if (!Array.isArray(content)) return message.string('content');
  const texts = content.map((given, at) => {
    const part = new Fields(given, `${path}.content[${at}]`);
    part.choice('type', ['text']);
    return part.string('text') ?? part.missing('text');
  });
  return texts.join('\n');
}

/** OpenAI has the arguments as JSON in a string, and templates have them as an object. */
function readCall(call: Fields, counter: ValueCounter): object {
  const called = call.object('function') ?? call.missing('function');
  const name = called.string('name') ?? called.missing('name');
  const json = called.string('arguments') || '{}';
  counter.push(Buffer.from(json));
  const id = call.string('id');
  try {
    return { id, type: 'function', function: { name, arguments: JSON.parse(json) as unknown } };
  } catch {
    throw called.error('arguments', 'must be JSON');
  }
}

function readMessages(fields: Fields): ChatMessage[] {
  const counter = new ValueCounter();
  const listed = fields.list('messages') ?? fields.missing('messages');
  if (listed.length === 0) throw fields.error('messages', 'cannot be empty');
  return listed.map((given, index) => {
    const path = `messages[${index}]`;
    const message = new Fields(given, path);
    const role = message.choice('role', roles) ?? message.missing('role');
    const calls = message
      .list('tool_calls')
      ?.map((call, at) => readCall(new Fields(call, `${path}.tool_calls[${at}]`), counter));
    message.only('function_call', null);
    message.only('audio', null);
    return {
      role: role === 'developer' ? 'system' : role,
      content: readContent(message, path) ?? (role === 'assistant' ? '' : message.missing('content')),
      name: message.string('name'),
      reasoning_content: message.string('reasoning_content'),
      tool_call_id: message.string('tool_call_id'),
      tool_calls: calls?.length ? calls : undefined,
    };
  });
}

function readToolChoice(fields: Fields): GenerateOptions['toolChoice'] {
  if (typeof fields.get('tool_choice') !== 'object') return fields.choice('tool_choice', ['auto', 'none', 'required']);
  const choice = fields.object('tool_choice') as Fields;
  choice.choice('type', ['function']);
  const called = choice.object('function') ?? choice.missing('function');
  return { name: called.string('name') ?? called.missing('name') };
}

function formatLogprobs(logprobs: Logprobs | undefined): object | null {
  // The bytes of a token that is part of a character are not known here.
  const format = ({ token, logprob }: TokenLogprob): object => ({
    token,
    logprob: finite(logprob),
    bytes: token.includes('\ufffd') ? null : [...Buffer.from(token)],
  });
  if (logprobs === undefined) return null;
  return {
    content: new Rows(logprobs, (own) => ({ ...format(own), top_logprobs: own.top.map(format) })),
    refusal: null,
  };
}

function formatCalls({ toolCalls = [] }: Generation): object[] | undefined {
  if (toolCalls.length === 0) return undefined;
  return toolCalls.map((call) => ({
    ...call,
    function: { name: call.function.name, arguments: JSON.stringify(call.function.arguments) },
  }));
}

function finishReasonOf({ finishReason, toolCalls = [] }: Generation): string {
  return finishReason === 'stop' && toolCalls.length > 0 ? 'tool_calls' : finishReason;
}

export const chat: Route = generationRoute((fields) => {
  const [wantsLogprobs, top] = [fields.flag('logprobs'), fields.integer('top_logprobs', 0, 20)];
  if (top && !wantsLogprobs) throw fields.error('top_logprobs', 'needs "logprobs": true');
  const olderMaxTokens = fields.integer('max_tokens', 1);
  const continueFinalMessage = fields.flag('continue_final_message');
  fields.only('add_generation_prompt', !continueFinalMessage);
  fields.only('modalities', ['text']);
  fields.only('store', false);
  fields.ignore('metadata', 'service_tier', 'safety_identifier', 'prediction');
  fields.ignore('prompt_cache_key', 'prompt_cache_options', 'prompt_cache_retention');
  return {
    idPrefix: 'chatcmpl',
    object: 'chat.completion',
    chunkObject: 'chat.completion.chunk',
    prompts: [readMessages(fields)],
    options: {
      maxTokens: fields.integer('max_completion_tokens', 1) ?? olderMaxTokens,
      logprobs: wantsLogprobs ? (top ?? 0) : undefined,
      tools: fields.list('tools') as GenerateOptions['tools'],
      toolChoice: readToolChoice(fields),
      parallelToolCalls: fields.flag('parallel_tool_calls'),
      continueFinalMessage,
    },
    whole(result, logprobs) {
      const calls = formatCalls(result);
      const content = calls !== undefined && result.text === '' ? null : result.text;
      const message = { role: 'assistant', content, refusal: null, tool_calls: calls };
      return { message, logprobs: formatLogprobs(logprobs), finish_reason: finishReasonOf(result) };
    },
    opening: { delta: { role: 'assistant', content: '' }, logprobs: null, finish_reason: null },
    part: (content, logprobs, _, result) => ({
      delta: result ? { tool_calls: formatCalls(result)?.map((call, index) => ({ index, ...call })) } : { content },
      logprobs: formatLogprobs(logprobs),
      finish_reason: result ? finishReasonOf(result) : null,
    }),
  };
});
