export type { DownloadProgress, HubOptions } from '../io/hub/snapshot.js';
export type { TokenBatch } from '../io/tokenizer/padding.js';
export type { Encoding } from '../io/tokenizer/template.js';
export type { EncodeOptions, Tokenizer, TokenizerInput } from '../io/tokenizer/tokenizer.js';
export type { EmbedOptions, Embedder } from './embedder.js';
export { downloadModel, loadEmbedder, loadTokenizer } from './loaders.js';
export type { ModelOptions } from './loaders.js';
export type { SentenceEncoder, TextEncoder } from './sentence-encoder.js';
