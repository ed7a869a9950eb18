// Errors, in the shapes that OpenAI's clients and those of text-embeddings-inference read.
import type { TextTooLongError } from '../models/index.js';

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { readonly param?: string; readonly code?: string } = {},
  ) {
    super(message);
  }
}

export function invalid(param: string, rule: string): ApiError {
  return new ApiError(400, `${param} ${rule}.`, { param });
}

export function overloaded(message: string): ApiError {
  return new ApiError(429, message, { code: 'rate_limit_exceeded' });
}

/** The library starts the message of a refusal with the name of its method. */
const refusal = /^(?:generate|embed|score|classify|transcribe|decodeAudio): (.*)/s;
const ownFault = /^the (?:model gave|logits of the model|tokenizer|\w+ (?:is used after|was) dispose)/;

/** Undefined for a failure that is not the request's fault. */
export function toApiError(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error;
  if (!(error instanceof Error)) return undefined;
  if (error.name === 'QueueFullError') return overloaded('The queue is full.');
  const code = 'context_length_exceeded';
  if (error.name === 'TextTooLongError') {
    const { index, maxLength } = error as TextTooLongError;
    const message = `input[${index}] is over the model's limit of ${maxLength} tokens. Shorten it, or set "truncate": true.`;
    return new ApiError(400, message, { param: 'input', code });
  }
  const reason = refusal.exec(error.message)?.[1];
  if (reason === undefined || ownFault.test(reason)) return undefined;
  const isTooLong = /^(?:the prompt (?:leaves no room|is over)|a prompt of)/.test(reason);
  return new ApiError(400, `${reason[0].toUpperCase()}${reason.slice(1)}.`, isTooLong ? { code } : {});
}

export function openAiError({ status, message, details: { param, code } }: ApiError): object {
  const type = status === 429 ? 'rate_limit_error' : status < 500 ? 'invalid_request_error' : 'server_error';
  return { error: { message, type, param: param ?? null, code: code ?? null } };
}

/** It has statuses of its own for a text that is too long, a field of the wrong type, and a model that cannot serve. */
export function teiError({ status, message, details: { param, code } }: ApiError): [status: number, body: object] {
  const answer = (ownStatus: number, type: string): [number, object] => [
    ownStatus,
    { error: message, error_type: type },
  ];
  if (code === 'model_not_found' || status === 500) return answer(424, 'Backend');
  if (code === 'context_length_exceeded' || code === 'too_many_inputs') return answer(413, 'Validation');
  if (code === 'no_inputs') return answer(400, 'Empty');
  if (status === 429 || status === 503) return answer(status, status === 429 ? 'Overloaded' : 'Unhealthy');
  return answer(param === undefined ? status : 422, 'Validation');
}
