/** Prints one text's vector as soon as generated kernels can give it. */
import { loadEmbedder } from 'tracefuse/models';

const [model, text] = process.argv.slice(2);
const embedder = await loadEmbedder(model);
await embedder.warmup();
const before = embedder.stats();
const [vector] = await embedder.embed([text]);
const { compiledRuns, eagerRuns } = embedder.stats();
if (compiledRuns === before.compiledRuns || eagerRuns > before.eagerRuns) {
  throw new Error('the vector did not come from generated kernels');
}
console.log(JSON.stringify(Array.from(vector)));
