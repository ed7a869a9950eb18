export type { Generation, TextGenerator } from './generator.js';
export type { LanguageModel } from './language-model.js';
export { loadGenerator } from './load.js';
export type { GeneratorOptions } from './load.js';
export type { ChatMessage } from './messages.js';
export type { GenerateOptions } from './options.js';
export type { Prompt } from './prompt.js';
