// For the image's build stage: downloads the model, and compiles its kernels into the cache.
import { loadEmbedder } from 'tracefuse/models';
import { readSettings } from './settings.js';

const embedder = await loadEmbedder(readSettings(process.env).model);
await embedder.warmup();
// Without kernels the service would still answer, but slowly.
if (embedder.stats().compiledRuns === 0) throw new Error('no kernels were compiled: see the warning above');
