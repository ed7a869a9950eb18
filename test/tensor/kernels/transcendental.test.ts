import assert from 'node:assert/strict';
import { arange, pow, tensor } from '../../../lib/index.js';

/** This series has no terms that cancel. Past 6 the true value rounds to 1 even in float64. */
function erf(x: number): number {
  if (Math.abs(x) > 6) return Math.sign(x);
  let sum = x;
  for (let term = x, n = 3; Math.abs(term) > Math.abs(sum) * 1e-17; n += 2) sum += term *= (2 * x * x) / n;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** A continued fraction, where `1 - erf(x)` would cancel. */
function erfc(x: number): number {
  if (!(x > 2)) return 1 - erf(x);
  let tail = x;
  for (let n = x > 30 ? 0 : 40; n > 0; n--) tail = x + n / 2 / tail;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / tail;
}

const functions = [
  { name: 'exp', reference: Math.exp, maxUlps: 2, steep: [-105, 90] },
  { name: 'log', reference: Math.log, maxUlps: 2, steep: [0.5, 2] },
  { name: 'exp2', reference: (x: number) => 2 ** x, maxUlps: 2, steep: [-152, 129] },
  { name: 'expm1', reference: Math.expm1, maxUlps: 2, steep: [-2, 2] },
  { name: 'log1p', reference: Math.log1p, maxUlps: 2, steep: [-1, 2] },
  { name: 'log2', reference: Math.log2, maxUlps: 4, steep: [0.5, 2] },
  { name: 'log10', reference: Math.log10, maxUlps: 4, steep: [0.5, 2] },
  { name: 'sin', reference: Math.sin, maxUlps: 2, steep: [-5e6, 5e6] },
  { name: 'cos', reference: Math.cos, maxUlps: 2, steep: [-10, 10] },
  { name: 'tan', reference: Math.tan, maxUlps: 4, steep: [-10, 10] },
  { name: 'asin', reference: Math.asin, maxUlps: 4, steep: [-1, 1] },
  { name: 'acos', reference: Math.acos, maxUlps: 4, steep: [-1, 1] },
  { name: 'atan', reference: Math.atan, maxUlps: 2, steep: [-4, 4] },
  { name: 'sinh', reference: Math.sinh, maxUlps: 4, steep: [-3, 3] },
  { name: 'cosh', reference: Math.cosh, maxUlps: 2, steep: [-90, 90] },
  { name: 'erf', reference: erf, maxUlps: 8, steep: [-4.5, 4.5] },
  { name: 'erfc', reference: erfc, maxUlps: 8, steep: [-4, 10.2] },
  { name: 'asinh', reference: Math.asinh, maxUlps: 4, steep: [-3, 3] },
  { name: 'acosh', reference: Math.acosh, maxUlps: 4, steep: [1, 3] },
  { name: 'atanh', reference: Math.atanh, maxUlps: 4, steep: [-1, 1] },
  { name: 'tanh', reference: Math.tanh, maxUlps: 8, steep: [-10, 10] },
] as const;

/** Bit patterns an odd step apart: every exponent and both signs, with subnormals and NaNs. */
const wholeRange = new Float32Array(Uint32Array.from({ length: 2 ** 32 / 8191 }, (_, at) => at * 8191).buffer);

const specials = Float32Array.of(0, -0, 1, Infinity, -Infinity, NaN, 2 ** -149, -(2 ** -149), 2 ** -126, 3.4028234e38);

function evenlyBetween([low, high]: readonly [number, number]): Float32Array {
  return Float32Array.from({ length: 200_001 }, (_, at) => low + ((high - low) * at) / 200_000);
}

function ulpsBetween(actual: number, exact: number): number {
  if (Object.is(actual, Math.fround(exact))) return 0;
  if (exact === 0 || !Number.isFinite(Math.fround(exact)) || Number.isNaN(actual)) return Infinity;
  return Math.abs(actual - exact) / 2 ** Math.max(Math.floor(Math.log2(Math.abs(exact))) - 23, -149);
}

describe('vector functions in float32', () => {
  for (const { name, reference, maxUlps, steep } of functions) {
    it(`${name} is within ${maxUlps} ulps over its whole range`, () => {
      for (const inputs of [wholeRange, evenlyBetween(steep), specials]) {
        const results = tensor(inputs)[name]().dataSync('float32');
        let worst = { ulps: 0, at: 0 };
        for (let at = 0; at < inputs.length; at++) {
          const ulps = ulpsBetween(results[at], reference(inputs[at]));
          if (ulps > worst.ulps) worst = { ulps, at };
        }
        assert.ok(
          worst.ulps <= maxUlps,
          `${name}(${inputs[worst.at]}) is ${results[worst.at]}, ${worst.ulps} ulps off`,
        );
      }
    });
  }

  it('erfinv is within 4 ulps of its float64 form, which erf undoes', () => {
    const inputs = tensor(
      Float32Array.of(...specials, ...Array.from({ length: 999 }, (_, at) => 1 - 2 ** (-at / 41)), 1e-20, -0.7),
    );
    const exact = inputs.to('float64').erfinv();
    const wanted = exact.dataSync('float64');
    const results = inputs.erfinv().dataSync('float32');
    assert.equal(
      results.findIndex((result, at) => ulpsBetween(result, wanted[at]) > 4),
      -1,
    );
    assert.ok(
      exact
        .slice(0, specials.length)
        .erf()
        .allclose(inputs.slice(0, specials.length).to('float64'), { rtol: 1e-15, atol: 0 }),
    );
  });

  it('pow and atan2 are within 1 and 3 ulps', () => {
    const pairs = (of: Float32Array): Float32Array[] => [
      Float32Array.from({ length: of.length ** 2 }, (_, at) => of[at % of.length]),
      Float32Array.from({ length: of.length ** 2 }, (_, at) => of[Math.floor(at / of.length)]),
    ];
    // Unlike C's, JavaScript's power of 1 can be NaN.
    const power = (x: number, y: number): number => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y);
    for (const [a, b] of [
      pairs(Float32Array.of(...specials, -1, 2, -2, 3, -3, 0.5, -0.5, 2 ** 23 + 1, 1 - 2 ** 24, 2 ** 24, 127, -149)),
      [wholeRange.subarray(0, 200_001), evenlyBetween([-1.2, 1.2])],
      [evenlyBetween([0.6, 1.5]), evenlyBetween([-220, 230])],
      [evenlyBetween([-3, 3]), evenlyBetween([2, -1])],
    ]) {
      for (const [name, reference, maxUlps] of [
        ['pow', power, 1],
        ['atan2', Math.atan2, 3],
      ] as const) {
        const results = tensor(a)[name](tensor(b)).dataSync('float32');
        const at = results.findIndex((result, index) => ulpsBetween(result, reference(a[index], b[index])) > maxUlps);
        assert.equal(at, -1, `${name}(${a[at]}, ${b[at]}) is ${results[at]}`);
      }
    }
  });

  it('powers and logarithms that a float holds are exact', () => {
    const steps = arange(11).float();
    const powersOf = (base: number): Float32Array => steps.dataSync('float32').map((step) => base ** step);
    assert.deepEqual(
      [pow(10, steps).dataSync(), pow(-3, steps).dataSync(), steps.exp2().dataSync()],
      [10, -3, 2].map(powersOf),
    );
    for (const logarithms of [tensor(powersOf(10)).log10(), tensor(powersOf(2)).log2()]) {
      assert.deepEqual(logarithms.dataSync(), steps.dataSync());
    }
  });

  it('erf and tanh never pass 1', () => {
    const inputs = tensor(evenlyBetween([3, 10]));
    assert.deepEqual([inputs.erf().amax().item(), inputs.neg().tanh().amin().item()], [1, -1]);
  });

  it('exp(0) is exactly 1, and log(1) exactly 0', () => {
    assert.deepEqual([tensor(0).exp().item(), tensor(1).log().item()], [1, 0]);
  });
});
