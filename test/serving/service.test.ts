// The example service, through OpenAI's own client.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { EventEmitter, on, once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import OpenAI from 'openai';
import { Service } from '../../examples/service/src/service.js';
import type { Model } from '../../examples/service/src/service.js';
import { readSettings } from '../../examples/service/src/settings.js';
import { loadEmbedder } from '../../lib/models/index.js';
import type { Embedder } from '../../lib/models/index.js';
import { editedModel } from '../models/edited-model.js';
import { assertRowsClose, floats, texts, tinyBert, tinyResults } from '../models/fixtures.js';

const model = 'tiny';
const env = { MODEL: tinyBert, MODEL_NAME: model, PORT: '0', MAX_INPUTS: String(texts.length) };
const expected = floats(tinyResults.embeddings);
const pathOf = (file: string) => fileURLToPath(new URL(`../../examples/${file}`, import.meta.url));
const clientOf = (url: string) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'unused', maxRetries: 0 });

describe('the example service', () => {
  let embedder: Embedder;
  let service: Service;
  let url: string;
  let client: OpenAI;
  const embed = (fields: object = {}, options?: { signal: AbortSignal }) =>
    client.embeddings.create({ model, input: 'the fox', ...fields }, options);

  before(async () => {
    embedder = await loadEmbedder(tinyBert, { maxQueue: 4 });
    await embedder.warmup();
  });
  beforeEach(async () => {
    service = new Service(
      readSettings({ ...env, LOG_LEVEL: 'silent', MAX_BODY_BYTES: '4000000', MAX_BYTES_IN_FLIGHT: '8000000' }),
    );
    service.model = embedder;
    url = await service.app.listen({ host: '127.0.0.1', port: 0 });
    client = clientOf(url);
  });
  afterEach(() => service.close());

  function serve(embedWithUsage: Model['embedWithUsage']) {
    service.model = { module: embedder.module, embedWithUsage };
  }

  /** Makes requests wait for 'release', after an event 'call' with their signal. */
  function holdRequests() {
    const gate = new EventEmitter();
    serve(async (input, options) => {
      const released = once(gate, 'release');
      gate.emit('call', options?.signal);
      await released;
      return embedder.embedWithUsage(input, options);
    });
    return gate;
  }

  /** A connection that the server has accepted, and that has sent this much. */
  async function socketWith(sent: string) {
    const accepted = once(service.app.server, sent.includes('\r\n\r\n') ? 'request' : 'connection');
    const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    socket.write(sent);
    await accepted;
    return socket;
  }

  const head = (header: string) =>
    `POST /v1/embeddings HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\n${header}\r\n\r\n`;

  function rawRequest(fields: object) {
    const body = JSON.stringify({ model, truncate: true, ...fields });
    return head(`content-length: ${body.length}`) + body;
  }

  /** Its answer is more than the system buffers for a connection. */
  async function socketWithLargeAnswer() {
    const vectors = Array.from({ length: 20_000 }, () => expected.subarray(0, 32));
    serve(() => Promise.resolve({ vectors, tokens: 1 }));
    const socket = await socketWith(rawRequest({ input: 'a' }));
    await once(socket, 'readable');
    service.model = embedder;
    return socket;
  }

  /** The server learns a little later that a connection has gone. */
  async function embedOnceAdmitted(fields: object) {
    for (let tries = 0; ; tries++) {
      try {
        return await embed(fields);
      } catch (error) {
        if (!(error instanceof OpenAI.RateLimitError) || tries === 20) throw error;
      }
    }
  }

  it('gives the vectors of sentence-transformers, in base64 and as floats, with the usage', async () => {
    const tokens = tinyResults.tokens.ids.flat().length;
    for (const format of [{}, { encoding_format: 'float', dimensions: 32 }]) {
      const { data, ...rest } = await embed({ input: texts, truncate: true, ...format });
      assertRowsClose(
        data.map(({ embedding }) => embedding),
        expected,
      );
      assert.deepEqual(
        data.map(({ object, index }) => [object, index]),
        texts.map((_, index) => ['embedding', index]),
      );
      assert.deepEqual(rest, { object: 'list', model, usage: { prompt_tokens: tokens, total_tokens: tokens } });
    }
    const { data } = await embed({ input: texts[0] });
    assertRowsClose([data[0].embedding], expected.subarray(0, 32));
  });

  it("refuses bad requests with OpenAI's errors", async () => {
    const invalid = (param: string, message: RegExp) => ({
      status: 400,
      type: 'invalid_request_error',
      param,
      message,
    });
    await assert.rejects(embed({ input: [[1, 2]] }), invalid('input', /a string or an array of strings/));
    await assert.rejects(embed({ input: [] }), invalid('input', /from 1 to \d+ texts/));
    await assert.rejects(embed({ input: [...texts, ''] }), invalid('input', /from 1 to \d+ texts/));
    await assert.rejects(embed({ encoding_format: 'hex' }), invalid('encoding_format', /"float" or "base64"/));
    for (const dimensions of [0, 1.5, 33, '8']) {
      await assert.rejects(embed({ dimensions }), invalid('dimensions', /from 1 to 32/));
    }
    await assert.rejects(embed({ truncate: 'yes' }), invalid('truncate', /true or false/));
    await assert.rejects(embed({ model: undefined }), invalid('model', /must be a string/));
    await assert.rejects(embed({ model: 'other' }), { status: 404, code: 'model_not_found' });
    await assert.rejects(client.models.list(), { status: 404, type: 'invalid_request_error' });
    const raw = { '{"model":': 400, null: 400, [`"${'a'.repeat(4e6)}"`]: 413 };
    for (const [payload, status] of Object.entries(raw)) {
      const headers = { 'content-type': 'application/json' };
      const response = await service.app.inject({ method: 'POST', url: '/v1/embeddings', headers, payload });
      assert.deepEqual([response.statusCode, response.json().error.type], [status, 'invalid_request_error']);
    }
  });

  it('refuses a body of very many values before it parses them, but not a text that spells them', async () => {
    const values = Array.from({ length: 5000 }, () => ({ '"\\': 0 }));
    await assert.rejects(embed({ user: values }), { status: 400, message: /over \d+ JSON values/ });
    assert.equal((await embed({ input: JSON.stringify(values), truncate: true })).data.length, 1);
  });

  it('gives unit vectors for a model that does not normalise, and for fewer dimensions', async () => {
    service.model = await loadEmbedder(editedModel({ 'modules.json': null }));
    const mean = floats(tinyResults.pooled.mean);
    for (const dimensions of [undefined, 8]) {
      const kept = mean.subarray(0, dimensions ?? 32);
      const { data } = await embed({ input: texts[0], dimensions });
      assertRowsClose(
        [data[0].embedding],
        kept.map((value) => value / Math.hypot(...kept)),
      );
    }
  });

  it('refuses a text that is too long, unless the request asks for truncation', async () => {
    const input = ['the '.repeat(46), 'the '.repeat(47)];
    const message = /input\[1\] is over the model's limit of 48 tokens/;
    await assert.rejects(embed({ input }), { status: 400, param: 'input', code: 'context_length_exceeded', message });
    const { data } = await embed({ input, truncate: true });
    assertRowsClose([data[1].embedding], data[0].embedding);
  });

  describe('with many bytes in flight', () => {
    const large = { input: 'the '.repeat(800_000), truncate: true };
    const refusal = { status: 429, message: /Too many bytes/ };

    it('answers 429 to a body that does not fit, and takes it once the others have their answers', async () => {
      const gate = holdRequests();
      const first = embed(large);
      await once(gate, 'call');
      service.model = embedder;
      await assert.rejects(embed(large), refusal);
      await embed();
      gate.emit('release');
      await first;
      await embed(large);
    });

    for (const header of ['content-length: 4000000', 'transfer-encoding: chunked']) {
      it(`counts a body with ${header} before it arrives, until its client leaves`, async () => {
        const socket = await socketWith(head(header));
        await assert.rejects(embed(large), refusal);
        await embed();
        socket.destroy();
        await embedOnceAdmitted(large);
      });
    }

    it('counts an answer that is not being read', async () => {
      const socket = await socketWithLargeAnswer();
      await assert.rejects(embed(large), refusal);
      socket.destroy();
      await embedOnceAdmitted(large);
    });

    it('lets go of a request that waited behind another on a connection that is lost', async () => {
      const gate = holdRequests();
      const calls = on(gate, 'call');
      const socket = await socketWith(rawRequest({ input: 'a' }) + rawRequest(large));
      await calls.next();
      const [signal] = (await calls.next()).value;
      socket.destroy();
      await once(signal, 'abort');
      gate.emit('release');
      service.model = embedder;
      await embed(large);
    });
  });

  it('answers 429 when the queue is full', async () => {
    serve(async (input) => (await Promise.all([1, 2, 3, 4, 5].map(() => embedder.embedWithUsage(input))))[0]);
    await assert.rejects(
      embed(),
      (error) => error instanceof OpenAI.RateLimitError && error.headers.has('retry-after'),
    );
  });

  it('keeps the cause of a failure to itself', async () => {
    serve(() => Promise.reject(new Error('a secret')));
    await assert.rejects(embed(), { status: 500, type: 'server_error', message: /^500 The server failed/ });
  });

  it('is alive but not ready without a model', async () => {
    const statuses = () =>
      Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`${url}/${path}`)).status));
    assert.deepEqual(await statuses(), [200, 200]);
    service.model = undefined;
    assert.deepEqual(await statuses(), [200, 503]);
    await assert.rejects(embed(), { status: 503, message: /still loading/ });
  });

  it('aborts the call when the client goes away', async () => {
    const [gate, leaving] = [holdRequests(), new AbortController()];
    const request = assert.rejects(embed({}, { signal: leaving.signal }), OpenAI.APIUserAbortError);
    const [signal] = await once(gate, 'call');
    assert.equal(signal.aborted, false);
    leaving.abort();
    await Promise.all([request, once(signal, 'abort')]);
    gate.emit('release');
  });

  it('answers the requests in progress before it closes', async () => {
    const gate = holdRequests();
    const request = embed().withResponse();
    await once(gate, 'call');
    const closed = service.close();
    gate.emit('release');
    const { data, response } = await request;
    assert.deepEqual([data.data.length, response.headers.get('connection')], [1, 'close']);
    await closed;
  });

  it('closes in spite of idle connections and half-sent requests', async () => {
    const sockets = [];
    for (const sent of ['', 'POST /v1/emb', `${head('content-length: 100')}{"model"`])
      sockets.push(await socketWith(sent));
    await Promise.all([
      service.close(),
      ...sockets.map((socket) => new Promise((done) => socket.resume().on('close', done))),
    ]);
    assert.equal(service.app.server.listening, false);
  });

  it('sends all of an answer that it has begun before it closes', async () => {
    const socket = await socketWithLargeAnswer();
    const closed = service.close();
    await setImmediate();
    assert.match(
      Buffer.concat(await socket.toArray())
        .toString()
        .slice(-100),
      /"total_tokens":1}}$/,
    );
    await closed;
  });

  it('refuses a bad setting by name', () => {
    assert.throws(() => readSettings({ MAX_QUEUE: '0' }), /MAX_QUEUE must be a whole number of at least 1, not "0"/);
    assert.throws(() => readSettings({ MAX_BYTES_IN_FLIGHT: '9' }), /MAX_BYTES_IN_FLIGHT must be .* at least 2097152/);
  });

  it('runs as a process: gets ready, reports metrics, and ends well on SIGTERM', async () => {
    const child = spawn(process.execPath, ['--import', 'tsx', pathOf('service/src/main.ts')], {
      env: { ...process.env, ...env, TSX_TSCONFIG_PATH: pathOf('tsconfig.json') },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    try {
      let address = '';
      for await (const [line] of on(createInterface(child.stdout), 'line', { close: ['close'] })) {
        address ||= /http:[^"]+/.exec(line)?.[0] ?? '';
        if (JSON.parse(line).msg === 'Ready') break;
      }
      const { usage } = await clientOf(address).embeddings.create({ model, input: 'the fox' });
      const metrics = await (await fetch(`${address}/metrics`)).text();
      assert.ok(metrics.includes(`\nembedding_tokens_total ${usage.total_tokens}\n`));
      assert.ok(metrics.includes('http_request_duration_seconds_count{route="/v1/embeddings",status="200"} 1\n'));
      assert.match(metrics, /^embedding_batches_total [1-9]/m);
      assert.match(metrics, /^embedding_pending_requests 0$/m);
      assert.match(metrics, /^process_resident_memory_bytes /m);
    } finally {
      child.kill('SIGTERM');
    }
    assert.deepEqual(await exited, [0, null]);
  });
});
