import assert from 'node:assert/strict';
import { Config } from '../../lib/io/json.js';

describe('the settings of a config', () => {
  const rules = {
    applied: ['size'],
    inert: ['dropout'],
    refused: { size: [1], dropout: [0], beams: [1], banned: [[]], scaling: [] },
  };
  const check = (fields: object, closed = false) => new Config('a.json', fields).checkSettings({ ...rules, closed });

  it('pass where they are applied, inert, at their defaults, or unknown to Python', () => {
    assert.doesNotThrow(() => check({ size: 3, dropout: 0.1, beams: 1, banned: [], scaling: null, toString: 'x' }));
  });

  it('are refused by name otherwise', () => {
    assert.throws(() => check({ beams: 4 }), { message: 'a.json: beams 4 is not supported, only 1' });
    assert.throws(() => check({ banned: [7] }), { message: 'a.json: banned is not supported, only []' });
    assert.throws(() => check({ scaling: false }), { message: 'a.json: scaling false is not supported' });
  });

  it('must all be listed where they are keyword arguments', () => {
    assert.doesNotThrow(() => check({ size: 3, beams: 1, other: null }, true));
    assert.throws(() => check({ other: 1 }, true), { message: 'a.json: other 1 is not supported' });
  });

  it('include no negative or infinite epsilon', () => {
    const read = (eps: unknown) => new Config('a.json', { eps }).nonNegative('eps', 1e-5);
    assert.deepEqual([read(0), read(null)], [0, 1e-5]);
    for (const eps of [-1e-12, Infinity, '1'])
      assert.throws(() => read(eps), /eps must be a finite number that is not/);
  });
});
