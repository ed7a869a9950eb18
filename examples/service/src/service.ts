// The routes. They answer before there is a model, so that a slow load does not fail the liveness probe.
import Fastify, { LogController } from 'fastify';
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { Embedder } from 'tracefuse/models';
import { formatResponse, parseRequest } from './embeddings.js';
import { ApiError, sendError } from './errors.js';
import { Metrics } from './metrics.js';
import type { Settings } from './settings.js';

/** What the routes use of an embedder. */
export interface Model extends Pick<Embedder, 'embedWithUsage'> {
  readonly module: { readonly dimensions: number };
}

/** How long a client may take to send its request. */
const requestTimeoutMs = 30_000;

export class Service {
  readonly app: FastifyInstance;
  readonly metrics = new Metrics();
  /** Set it once it is warm. The service is ready from then on. */
  model: Model | undefined;
  #closing = false;

  constructor(private readonly settings: Settings) {
    const app = (this.app = Fastify({
      logger: { level: settings.logLevel },
      logController: new LogController({ disableRequestLogging: true }),
      bodyLimit: settings.maxBodyBytes,
      requestTimeout: requestTimeoutMs,
      return503OnClosing: false,
    }));
    app.setErrorHandler(sendError);
    app.setNotFoundHandler(() => {
      throw new ApiError(404, 'There is no such route.');
    });
    app.addHook('onSend', (_request, reply, _payload, done) => {
      // A connection that is kept alive would hold up the shutdown until it times out.
      if (this.#closing) reply.header('connection', 'close');
      done();
    });
    app.addHook('onResponse', (request, reply, done) => {
      const labels = { route: request.routeOptions.url ?? 'unknown', status: reply.statusCode };
      this.metrics.requestSeconds.observe(labels, reply.elapsedTime / 1000);
      done();
    });

    app.get('/healthz', () => ({ status: 'alive' }));
    app.get('/readyz', () => {
      this.#readyModel();
      return { status: 'ready' };
    });
    app.get('/metrics', (_request, reply) => {
      reply.type(this.metrics.registry.contentType);
      return this.metrics.registry.metrics();
    });
    app.post('/v1/embeddings', (request, reply) => this.#embed(request.body, reply));
  }

  /** Takes no new requests, and resolves when those in progress have their answers. */
  async close(): Promise<void> {
    this.#closing = true;
    await this.app.close();
  }

  #readyModel(): Model {
    if (this.#closing) throw new ApiError(503, 'The server is shutting down.');
    if (this.model === undefined) throw new ApiError(503, 'The model is still loading.');
    return this.model;
  }

  async #embed(body: unknown, reply: FastifyReply): Promise<object> {
    const model = this.#readyModel();
    const request = parseRequest(body, this.settings, model.module.dimensions);
    const clientLeft = new AbortController();
    const abort = (): void => clientLeft.abort(new ApiError(499, 'The client closed the connection.'));
    reply.raw.once('close', abort);
    try {
      const embeddings = await model.embedWithUsage(request.texts, { signal: clientLeft.signal });
      this.metrics.tokens.inc(embeddings.tokens);
      return formatResponse(embeddings, request, this.settings.modelName);
    } finally {
      reply.raw.off('close', abort);
    }
  }
}
