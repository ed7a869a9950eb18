// Varied schemas, and an independent validator.
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';

const ajv = new Ajv2020({ strict: false });
addFormats.default(ajv);

/** What is wrong with a text, if anything. */
export function faultOf(schema: object, text: string): string | undefined {
  try {
    return ajv.validate(schema, JSON.parse(text)) ? undefined : ajv.errorsText();
  } catch (error) {
    return String(error);
  }
}

const object = (properties: object, more = {}) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  ...more,
});
const string = (more: object) => ({ type: 'string', ...more });
const formats = ['date', 'time', 'date-time', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uri', 'uuid'];

export const schemas: object[] = [
  {},
  { type: 'object' },
  { type: ['string', 'null'] },
  { type: 'array', items: { type: 'number' }, minItems: 3 },
  { type: 'array', items: { type: 'boolean' }, minItems: 130, maxItems: 500 },
  { type: 'array', prefixItems: [{ const: 1 }, { type: 'null' }, string({ maxLength: 0 })], items: false, minItems: 2 },
  { type: 'array', prefixItems: [{ type: 'integer' }], items: { type: 'boolean' }, minItems: 2, maxItems: 3 },
  { type: 'array', items: string({ minLength: 2, maxLength: 3 }), minItems: 6 },
  string({ minLength: 40, maxLength: 500 }),
  { anyOf: [object({ a: string({ maxLength: 1 }), b: { const: 0 } }), object({ a: string({ minLength: 5 }) })] },
  { enum: ['a"b', 'c\\d', 'é😀\n\u0001', 1.5, null, { a: [1] }] },
  { type: 'string', enum: ['a', 1, 'ab'] },
  object({ 'a"\\': { type: 'boolean' }, '': { type: 'null' }, 'ключ\t': { const: '\\u' } }),
  object({ a: { type: 'integer' }, b: false, c: { type: 'boolean' }, d: { type: 'null' } }, { required: ['c', 'z'] }),
  {
    type: 'object',
    additionalProperties: { type: 'boolean' },
    propertyNames: { pattern: '^[a-c]$' },
    minProperties: 1,
    maxProperties: 2,
  },
  { type: 'array', minItems: 8, items: { type: 'integer', minimum: -13, exclusiveMaximum: 108 } },
  { type: 'array', minItems: 4, items: { type: 'number', exclusiveMinimum: 0, maximum: 1 } },
  { type: 'array', minItems: 4, items: { type: 'number', minimum: -2.75, exclusiveMaximum: -2.5 } },
  object({
    a: { type: 'number', minimum: 99.5 },
    b: { type: 'integer', maximum: -1e6 },
    c: { type: 'integer', format: 'int32' },
  }),
  string({ pattern: '^a.c[^x]\\S\\W$' }),
  string({ pattern: '^(?:\\d{2,3}|["\\\\]+)-(ab*)*\\p{Lu}{2}$' }),
  string({ pattern: '^(a*|b?)*[α-ω😀-🙏]$|^z' }),
  string({ pattern: 'cat' }),
  string({ pattern: '^#[a-f]+$', minLength: 3, maxLength: 5 }),
  ...formats.map((format) => string({ format })),
  { $defs: { 'a/b': object({ next: { anyOf: [{ $ref: '#/$defs/a~1b' }, { type: 'null' }] } }) }, $ref: '#/$defs/a~1b' },
  object({ children: { type: 'array', items: { $ref: '#' }, maxItems: 1 } }, { title: 'A tree' }),
  {
    oneOf: [
      object({ kind: { const: 'a' }, n: { type: 'integer' } }),
      object({ kind: { const: 'b' } }),
      { type: 'null' },
    ],
  },
  { allOf: [object({ a: { type: 'number', minimum: 3 } }), object({ a: { type: 'integer', maximum: 5 }, b: {} })] },
  {
    type: 'object',
    properties: { a: { type: 'null' }, b: { type: 'null' } },
    anyOf: [{ required: ['a'] }, { required: ['b'] }],
  },
];
