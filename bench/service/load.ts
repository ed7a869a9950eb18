/** Clients that each send the next request as soon as they have the answer to their last, and check every vector. */
import { fromBase64 } from '../protocol.js';
import { Connection, postRequest, type Response } from './connection.js';
import { agrees } from './reference.js';
import { modelName, requests, texts } from './workload.js';

interface Body {
  readonly data: readonly { readonly embedding: string }[];
  readonly usage: { readonly total_tokens: number };
}

const messages = requests.map((request) =>
  postRequest('/v1/embeddings', {
    model: modelName,
    input: request.map((position) => texts[position]),
    // As OpenAI's clients ask by default.
    encoding_format: 'base64',
    truncate: true,
  }),
);

/** Running totals. */
export class Tally {
  texts = 0;
  tokens = 0;
  errors = 0;
  wrongVectors = 0;
  readonly latenciesMs: number[] = [];

  constructor(private readonly reference: readonly Float32Array[]) {}

  add(request: readonly number[], { status, body }: Response, ms: number): void {
    this.latenciesMs.push(ms);
    if (status !== 200) {
      if (this.errors++ === 0) console.error(`The first error: ${status} ${body}`);
      return;
    }
    const { data, usage } = JSON.parse(body) as Body;
    this.texts += request.length;
    this.tokens += usage.total_tokens;
    request.forEach((position, at) => {
      const vector = new Float32Array(fromBase64(data.at(at)?.embedding ?? ''));
      if (!agrees(vector, this.reference[position])) this.wrongVectors++;
    });
  }
}

/** Sends the workload's requests in order while `goesOn`, which is told how many were sent. A lost connection throws. */
export async function sendLoad(
  port: number,
  clients: number,
  tally: Tally,
  goesOn: (sent: number) => boolean,
): Promise<void> {
  let sent = 0;
  async function client(): Promise<void> {
    const connection = new Connection(port);
    try {
      while (goesOn(sent)) {
        const [at, start] = [sent++ % requests.length, performance.now()];
        const response = await connection.send(messages[at]);
        tally.add(requests[at], response, performance.now() - start);
      }
    } finally {
      connection.close();
    }
  }
  await Promise.all(Array.from({ length: clients }, client));
}
