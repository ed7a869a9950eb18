// The routes. They answer before there is a model, so that a slow load does not fail the liveness probe.
import Fastify, { LogController } from 'fastify';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Embedder } from 'tracefuse/models';
import { formatResponse, parseRequest } from './embeddings.js';
import { ApiError, sendError } from './errors.js';
import { InFlight } from './in-flight.js';
import { countValues } from './json-values.js';
import { Metrics } from './metrics.js';
import type { Settings } from './settings.js';

/** What the routes use of an embedder. */
export interface Model extends Pick<Embedder, 'embedWithUsage'> {
  readonly module: { readonly dimensions: number };
}

/** How long a client may take to send its request. */
const requestTimeoutMs = 30_000;

/** How many JSON values a body may have besides its texts. */
const maxOtherValues = 4096;

export class Service {
  readonly app: FastifyInstance;
  readonly metrics = new Metrics();
  /** Set it once it is warm. The service is ready from then on. */
  model: Model | undefined;
  readonly #inFlight = new InFlight();
  #closing = false;

  constructor(private readonly settings: Settings) {
    const app = (this.app = Fastify({
      logger: { level: settings.logLevel },
      logController: new LogController({ disableRequestLogging: true }),
      bodyLimit: settings.maxBodyBytes,
      requestTimeout: requestTimeoutMs,
      // Left alone, Node would allow its 60 seconds for headers, and look only every 30.
      http: { headersTimeout: requestTimeoutMs, connectionsCheckingInterval: 1000 },
      return503OnClosing: false,
      // By then every answer has been sent. What is left is idle, or has not finished its request.
      forceCloseConnections: true,
    }));
    app.setErrorHandler(sendError);
    app.setNotFoundHandler(() => {
      throw new ApiError(404, 'There is no such route.');
    });
    const parseJson = app.getDefaultJsonParser('error', 'error');
    app.addContentTypeParser('application/json', { parseAs: 'string' }, (request, body: string, done) => {
      const limit = settings.maxInputs + maxOtherValues;
      if (countValues(body) <= limit) void parseJson(request, body, done);
      else done(new ApiError(400, `The body has over ${limit} JSON values. input takes texts, not token ids.`));
    });
    app.addHook('onRequest', (request, reply, done) => {
      const bytes = this.#bodyBytes(request);
      // A body must leave as much room as it takes, so that large ones do not crowd out small ones.
      const fits = bytes === 0 || this.#inFlight.bytes + 2 * bytes <= settings.maxBytesInFlight;
      this.#inFlight.add(request.raw, reply.raw, fits ? bytes : 0);
      // Before the body is read, so that a refusal costs no memory.
      done(fits ? undefined : new ApiError(429, 'Too many bytes are in flight.', { code: 'rate_limit_exceeded' }));
    });
    app.addHook('onSend', (request, reply, payload, done) => {
      if (this.#closing) reply.header('connection', 'close');
      request.body = undefined;
      this.#inFlight.startSending(request.raw, typeof payload === 'string' ? payload.length : 0);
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
    app.post('/v1/embeddings', (request) => this.#embed(request));
  }

  /** Takes no new requests, and resolves when those in progress have their answers. */
  async close(): Promise<void> {
    this.#closing = true;
    await this.#inFlight.answered();
    await this.app.close();
  }

  /** The most that will be read of a request's body. One that is said to be too large is refused unread. */
  #bodyBytes({ headers }: FastifyRequest): number {
    const { maxBodyBytes } = this.settings;
    if (headers['transfer-encoding'] !== undefined) return maxBodyBytes;
    const stated = Number(headers['content-length'] ?? 0);
    return stated > maxBodyBytes ? 0 : stated;
  }

  #readyModel(): Model {
    if (this.#closing) throw new ApiError(503, 'The server is shutting down.');
    if (this.model === undefined) throw new ApiError(503, 'The model is still loading.');
    return this.model;
  }

  async #embed(request: FastifyRequest): Promise<object> {
    const model = this.#readyModel();
    const asked = parseRequest(request.body, this.settings, model.module.dimensions);
    const { texts, truncate } = asked;
    // Only the texts are kept. Their size is known by now, also for a body that came in chunks.
    request.body = undefined;
    this.#inFlight.resize(
      request.raw,
      texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0),
    );
    const embeddings = await model.embedWithUsage(texts, { truncate, signal: this.#inFlight.signalOf(request.raw) });
    this.metrics.tokens.inc(embeddings.tokens);
    return formatResponse(embeddings, asked, this.settings.modelName);
  }
}
