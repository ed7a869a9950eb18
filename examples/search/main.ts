// Answers each query of the command line from passages.txt.
import { readFile } from 'node:fs/promises';
import { loadEmbedder, loadReranker } from 'tracefuse/models';
import { SearchIndex } from './search-index.js';

const given = process.argv.slice(2);
const queries = given.length > 0 ? given : ['How do I get my money back?', 'Do you ship outside the EU?'];

const [embedder, reranker, passages] = await Promise.all([
  loadEmbedder('sentence-transformers/all-MiniLM-L6-v2'),
  loadReranker('cross-encoder/ms-marco-MiniLM-L6-v2'),
  readFile(new URL('passages.txt', import.meta.url), 'utf8'),
]);
const index = await SearchIndex.of(embedder, reranker, passages.trim().split('\n'));

// The searches run at once, so they share each model's batches.
const results = await Promise.all(queries.map((query) => index.search(query)));

for (const [at, query] of queries.entries()) {
  console.log(`${query}\n   score  cosine`);
  for (const { text, score, similarity } of results[at].slice(0, 3)) {
    console.log(`${score.toFixed(2).padStart(8)}${similarity.toFixed(2).padStart(8)}  ${text}`);
  }
}
