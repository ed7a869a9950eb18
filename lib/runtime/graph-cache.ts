// The files of the cache by graph. They lie among the compiled kernels, under the same limit and the same checks.
// Each variant has a file, whose name starts with its graph's key, so that writers never meet.
import { createHash } from 'node:crypto';
import { ignoreErrors } from './io-task.js';
import type { IoTask } from './io-task.js';
import { addToCache, findCached, keysStartingWith, openForWriting, programKind } from './kernel-cache.js';

/** Each is one line of text, so that a reader can parse the headers alone. */
export interface GraphEntry {
  readonly header: string;
  readonly body: string;
}

const digestOf = (text: string, digits: number): string =>
  createHash('sha256').update(text).digest('hex').slice(0, digits);

export class GraphCache {
  private readonly prefix: string;

  /** `graph` is any text that tells it from all others. */
  constructor(graph: string) {
    this.prefix = `${programKind}-${digestOf(graph, 32)}`;
  }

  read(): GraphEntry[] {
    return keysStartingWith(this.prefix).flatMap((key) => {
      const bytes = findCached(key);
      if (bytes === undefined) return [];
      const [header, body] = new TextDecoder().decode(bytes).split('\n');
      return { header, body };
    });
  }

  /** A cache that cannot be written is no error here: the kernels' own warning covers it. */
  *add(makeEntry: () => GraphEntry): IoTask {
    if ((yield* ignoreErrors(openForWriting())) === undefined) return;
    const { header, body } = makeEntry();
    yield* ignoreErrors(addToCache(this.prefix + digestOf(header, 8), Buffer.from(`${header}\n${body}`)));
  }
}
