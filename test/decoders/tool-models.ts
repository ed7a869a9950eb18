// Tiny models whose chat templates take tools, each in the manner of a family of real ones.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { editedModel } from '../models/edited-model.js';
import { fixturePath } from './fixtures.js';

const call = (key: string) => `{"name": "{{ c.function.name }}", "${key}": {{ c.function.arguments | tojson }}`;

/** How each writes a message's calls. `<unk>` stands for a special token of its own. */
export const callTemplates = {
  tagged: `{% for c in m.tool_calls %}{{ '\\n' if not loop.first }}<tool_call>\n${call('arguments')}}\n</tool_call>{% endfor %}`,
  wideTag: `{% for c in m.tool_calls %}<écallé>{{ c.function.name }}:{{ c.function.arguments | tojson }};{% endfor %}`,
  special: `<unk>[{% for c in m.tool_calls %}${call('arguments')}}{{ ', ' if not loop.last }}{% endfor %}]`,
  bare: `{% if m.tool_calls[1:] %}{{ raise_exception('one call') }}{% endif %}{% set c = m.tool_calls[0] %}${call('parameters')}}`,
};

export function chatTemplate(calls: string): string {
  return (
    `<s>{% if tools %}{{ tools | tojson }}</s>{% endif %}{% for m in messages %}[{{ m.role }}]{{ m.content }}` +
    `{% if m.tool_calls %}${calls}{% endif %}</s>{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}`
  );
}

export function toolModel(calls: string): string {
  const edits = { 'chat_template.jinja': chatTemplate(calls), 'config.json': { max_position_embeddings: 2000 } };
  return editedModel(edits, fixturePath('tiny-llama'));
}

export const weather = {
  name: 'weather',
  parameters: {
    type: 'object',
    properties: { city: { type: 'string', minLength: 1, maxLength: 4 }, unit: { enum: ['C', 'F'] } },
    required: ['city'],
    additionalProperties: false,
  },
};

const { vocab } = JSON.parse(readFileSync(join(fixturePath('tiny-llama'), 'tokenizer.json'), 'utf8')).model;

/** The tiny Llama's token for a byte. */
export function tokenOf(byte: number): number {
  const name =
    byte > 32 && byte < 127 ? String.fromCharCode(byte) : `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`;
  return vocab[byte === 32 ? '▁' : name];
}

/** A `logitBias` for the tiny Llama. */
export function favouring(bytes: string | number[], bias: number): Record<number, number> {
  return Object.fromEntries(Array.from(Buffer.from(bytes), (byte) => [tokenOf(byte), bias]));
}
