import assert from 'node:assert/strict';
import type { Tensor } from '../../../lib/index.js';
import { tensor } from '../../../lib/index.js';
import { tensorFromReader } from '../../../lib/tensor/from-data.js';

const formats = [
  { dtype: 'float16', fractionBits: 10, bias: 15 },
  { dtype: 'bfloat16', fractionBits: 7, bias: 127 },
] as const;

function assertIdentical(actual: Tensor, expected: readonly number[], inputs: ArrayLike<number>): void {
  const values = actual.dataSync('float32');
  assert.equal(values.length, expected.length);
  const at = expected.findIndex((value, index) => !Object.is(values[index], value));
  if (at >= 0) assert.fail(`${inputs[at]} becomes ${values[at]}, not ${expected[at]}`);
}

/** The float32 that is `steps` places further from zero. */
function stepped(value: number, steps: number): number {
  const floats = Float32Array.of(value);
  new Uint32Array(floats.buffer)[0] += steps;
  return floats[0];
}

for (const { dtype, fractionBits, bias } of formats) {
  const infinity = (2 * bias + 1) << fractionBits;

  /** Goes on counting where the format has Infinity. */
  const magnitudeOf = (bits: number): number => {
    const [exponent, fraction] = [bits >> fractionBits, (bits % 2 ** fractionBits) / 2 ** fractionBits];
    return exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
  };

  const valueOf = (bits: number): number => {
    if (bits >= 0x8000) return -valueOf(bits - 0x8000);
    if (bits >= infinity) return bits === infinity ? Infinity : NaN;
    return magnitudeOf(bits);
  };

  describe(`${dtype} conversions`, () => {
    const patterns = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);
    const values = Array.from(patterns, valueOf);

    it('widen every bit pattern exactly', async () => {
      const fill = async (bytes: Uint8Array): Promise<void> => bytes.set(new Uint8Array(patterns.buffer));
      assertIdentical(await tensorFromReader({ shape: [2 ** 16], dtype }, 'cpu', fill), values, patterns);
    });

    it('keep every value that the format has', () => {
      assertIdentical(tensor(values).to(dtype), values, values);
    });

    it('round to the nearest at every boundary, and a tie to the even one', () => {
      const inputs: number[] = [];
      const expected: number[] = [];
      for (let bits = 0; bits < infinity; bits++) {
        const tie = (magnitudeOf(bits) + magnitudeOf(bits + 1)) / 2;
        inputs.push(stepped(tie, -1), tie, stepped(tie, 1));
        expected.push(valueOf(bits), valueOf(bits + (bits % 2)), valueOf(bits + 1));
      }
      assertIdentical(tensor(inputs).to(dtype), expected, inputs);
      const negated = expected.map((value) => -value);
      assertIdentical(tensor(inputs).neg().to(dtype), negated, inputs);
    });

    it('keep a NaN whose payload is all in the low bits, and overflow to Infinity', () => {
      const inputs = new Float32Array(Uint32Array.of(0x7f800001, 0xffffffff, 0x7fffffff, 0x7f7fffff, 1).buffer);
      assertIdentical(tensor(inputs).to(dtype), [NaN, NaN, NaN, Infinity, 0], inputs);
    });
  });
}
