import type { Config } from '../../io/json.js';
import { describeValue } from '../../support/describe.js';
import { savedClasses } from '../tasks.js';

/** Refuses a checkpoint that was saved without a part that writing needs. A bare model will do where its head is tied. */
export function checkHead(config: Config, isTied: boolean, hasEncoder: boolean): void {
  const saved = savedClasses(config);
  const whole = hasEncoder ? 'ForConditionalGeneration' : 'ForCausalLM';
  if (saved.length === 0 || saved.some((name) => name.endsWith(whole) || name.endsWith('LMHeadModel'))) return;
  const refusal = (problem: string): Error =>
    config.error(`the architecture ${describeValue(saved[0])} ${problem}: load a checkpoint that was saved ${whole}`);
  if (hasEncoder && /(?:ForCausalLM|EncoderModel)$/.test(saved[0])) throw refusal('is only half of the model');
  if (!isTied) throw refusal('has no head, and tie_word_embeddings is false');
}
