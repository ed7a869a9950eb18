import { compile, tensor } from 'tracefuse';
import type { Tensor } from 'tracefuse';
import type { Embedder, Reranker } from 'tracefuse/models';

export interface Hit {
  readonly text: string;
  /** The cosine of the text's vector and the query's. */
  readonly similarity: number;
  /** The reranker's. */
  readonly score: number;
}

/** The embedder is cheap, so it narrows all texts down to this many. The reranker is better, so it orders those. */
const candidates = 8;

export class SearchIndex {
  readonly #nearest: (query: Tensor) => { values: Tensor; indices: Tensor };

  private constructor(
    private readonly embedder: Embedder,
    private readonly reranker: Reranker,
    private readonly texts: readonly string[],
    vectors: Tensor,
  ) {
    // The vectors are captured, so they are normalised once, and not for each query.
    this.#nearest = compile((query: Tensor) =>
      query.normalize().linear(vectors.normalize()).squeeze(0).topk(Math.min(candidates, texts.length)),
    );
  }

  static async of(embedder: Embedder, reranker: Reranker, texts: readonly string[]): Promise<SearchIndex> {
    const { dimensions } = embedder.module;
    const rows = new Float32Array(texts.length * dimensions);
    (await embedder.embed(texts)).forEach((vector, row) => rows.set(vector, row * dimensions));
    return new SearchIndex(embedder, reranker, texts, tensor(rows, { shape: [texts.length, dimensions] }));
  }

  /** Best first. */
  async search(query: string): Promise<Hit[]> {
    const [vector] = await this.embedder.embed([query]);
    const { values, indices } = this.#nearest(tensor(vector).unsqueeze(0));
    const [similarities, rows] = await Promise.all([values.data('float32'), indices.data('int32')]);
    const texts = Array.from(rows, (row) => this.texts[row]);
    const scores = await this.reranker.score(query, texts);
    const hits = texts.map((text, at) => ({ text, similarity: similarities[at], score: scores[at] }));
    return hits.sort((first, second) => second.score - first.score);
  }
}
