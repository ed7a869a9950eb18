// Errors in the shape that OpenAI's clients read.
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import type { TextTooLongError } from 'tracefuse/models';

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { readonly param?: string; readonly code?: string } = {},
  ) {
    super(message);
  }
}

function isTooLong(error: Error): error is TextTooLongError {
  return error.name === 'TextTooLongError';
}

function toApiError(error: FastifyError, request: FastifyRequest): ApiError {
  if (error instanceof ApiError) return error;
  if (error.name === 'QueueFullError') return new ApiError(429, 'The queue is full.', { code: 'rate_limit_exceeded' });
  if (isTooLong(error)) {
    const message = `input[${error.index}] is over the model's limit of ${error.maxLength} tokens. Shorten it, or set "truncate": true.`;
    return new ApiError(400, message, { param: 'input', code: 'context_length_exceeded' });
  }
  // Fastify's own, such as for a body that is too large or no JSON.
  if (error.statusCode !== undefined && error.statusCode < 500) return new ApiError(error.statusCode, error.message);
  request.log.error(error);
  return new ApiError(500, 'The server failed to handle the request.');
}

function typeOf(status: number): string {
  if (status === 429) return 'rate_limit_error';
  return status < 500 ? 'invalid_request_error' : 'server_error';
}

export function sendError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const { status, message, details } = toApiError(error, request);
  if (status === 429 || status === 503) reply.header('retry-after', 1);
  const { param = null, code = null } = details;
  return reply.code(status).send({ error: { message, type: typeOf(status), param, code } });
}
