// RoBERTa and XLM-RoBERTa: BERT, with positions that count on from the id of the padding token.
import type { Config } from '../../io/json.js';
import type { Architecture } from '../architecture.js';
import { TransformerEncoder } from '../blocks/encoder.js';
import type { EncoderConfig } from '../blocks/encoder.js';
import { bertHeads, bertKeys, readBert, readBertLayers, renameBertKey } from './bert.js';

export function readRoberta(config: Config, padId = config.number('pad_token_id', 1)): EncoderConfig {
  const settings = readBert(config.withDefaults({ vocab_size: 50265 }));
  if (!Number.isInteger(padId) || padId < 0 || padId + 1 >= settings.positions) {
    throw config.error(`pad_token_id must be a whole number from 0 to ${settings.positions - 2}, not ${padId}`);
  }
  return { ...settings, padId, firstPosition: padId + 1, positions: settings.positions - padId - 1 };
}

export const roberta: Architecture = {
  ...bertHeads,
  textEncoder: { create: (config) => new TransformerEncoder(readRoberta(config), bertKeys), rename: renameBertKey },
  sequenceHead: () => ({
    dense: { key: 'classifier.dense', activation: (input) => input.tanh() },
    classifier: { key: 'classifier.out_proj' },
  }),
  maskHead: (config) => ({
    // This head has a GELU whatever the encoder has.
    dense: { key: 'lm_head.dense', activation: (input) => input.gelu() },
    norm: { ...readBertLayers(config).norm, key: 'lm_head.layer_norm' },
    classifier: { key: 'lm_head.decoder' },
    biasKey: 'lm_head.bias',
    tied: config.isOn('tie_word_embeddings', true),
  }),
};
