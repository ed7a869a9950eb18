// The entry point `tracefuse/blocks`: what an architecture is made of. The built-in ones import each file by itself,
// so that a model loads only the blocks that it uses.
export type { Config, SettingRules } from '../../io/json.js';
export { attendPadded } from './attend.js';
export type { Attend, Scoring } from './attend.js';
export type { Attention, AttentionConfig, AttentionContext, AttentionKeys, Memory } from './attention.js';
export { Block } from './block.js';
export type { BlockConfig, BlockContext, BlockKeys, ResidualKeys } from './block.js';
export { TransformerDecoder } from './decoder.js';
export type { DecoderConfig } from './decoder.js';
export { EncoderDecoder } from './encoder-decoder.js';
export type { AudioEncoder, EncoderDecoderOptions } from './encoder-decoder.js';
export { TransformerEncoder } from './encoder.js';
export type { EncoderConfig } from './encoder.js';
export type { FeedForwardConfig, FeedForwardKeys } from './feed-forward.js';
export { createNorm } from './norm.js';
export type { NormConfig } from './norm.js';
export { place } from './place.js';
export type { Step } from './place.js';
export { readRotary } from './rotary-config.js';
export type { LongRotation, Positions, RotaryConfig, Rotate } from './rotary.js';
export { readActivation, readHeads } from './settings.js';
export type { Activation } from './settings.js';
export type { LayerConfig, Transformer, TransformerConfig, TransformerKeys } from './transformer.js';
export { VisionTransformer } from './vision-transformer.js';
export type { VisionTransformerConfig, VisionTransformerKeys } from './vision-transformer.js';
