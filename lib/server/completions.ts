import { textsOrIds } from './fields.js';
import { finite, generationRoute } from './generation.js';
import type { Logprobs } from './generation.js';
import { Rows } from './json.js';
import type { Route } from './route.js';

/** OpenAI's. */
const usualMaxTokens = 16;

function formatLogprobs(logprobs: Logprobs | undefined, offset: number): object | null {
  if (logprobs === undefined) return null;
  let end = offset;
  return {
    tokens: logprobs.map(({ token }) => token),
    token_logprobs: logprobs.map(({ logprob }) => finite(logprob)),
    // Of tokens with the same text, the likeliest is kept.
    top_logprobs: new Rows(logprobs, (own) =>
      Object.fromEntries([own, ...own.top.toReversed()].map(({ token, logprob }) => [token, finite(logprob)])),
    ),
    text_offset: logprobs.map(({ token }) => (end += token.length) - token.length),
  };
}

export const completions: Route = generationRoute((fields, most) => {
  fields.only('echo', false);
  fields.only('suffix', '');
  fields.only('best_of', 1);
  return {
    idPrefix: 'cmpl',
    object: 'text_completion',
    chunkObject: 'text_completion',
    prompts: textsOrIds(fields, 'prompt', most),
    options: {
      maxTokens: fields.integer('max_tokens', 1) ?? usualMaxTokens,
      logprobs: fields.integer('logprobs', 0, 20),
      allowControlTokens: fields.flag('allow_control_tokens') ?? false,
    },
    whole: ({ text, finishReason }, logprobs) => ({
      text,
      logprobs: formatLogprobs(logprobs, 0),
      finish_reason: finishReason,
    }),
    part: (text, logprobs, offset, result) => ({
      text,
      logprobs: formatLogprobs(logprobs, offset),
      finish_reason: result?.finishReason ?? null,
    }),
  };
});
