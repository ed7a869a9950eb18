import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { storableNames } from '../../lib/ir/signature.js';
import { random } from '../support/compare.js';
import { withSentinels } from '../support/sentinels.js';
import { programs } from './programs.js';
import {
  exported,
  graphIn,
  newPath,
  partOf,
  readParts,
  withChecksum,
  withGraph,
  withoutCompiler,
  writeParts,
} from './support.js';
import type { GraphJson } from './support.js';

const weight = random(3, 6);
const runs = Number(process.env.FUZZ_RUNS ?? 400);
const seed = Number(process.env.FUZZ_SEED ?? 1);

/** What JavaScript or a kernel says when a check is missing. */
const unplanned =
  /Cannot read|is not a function|not iterable|Invalid (?:array|index)|call stack|bug in tracefuse|(?<!the sizes .*)NaN\]|undefined[\],]/;

/** It must be refused by name, or else run within its buffers. Gives whether it ran. */
async function refusedOrSound(path: string) {
  let f: (x: Tensor) => unknown;
  const isPlanned = (error: unknown) => assert.doesNotMatch(String(error), unplanned, (error as Error).stack);
  try {
    f = await tf.loadCompiled(path);
    await (f as tf.Compiled<typeof f>).ready();
  } catch (error) {
    assert.ok(String(error).includes(path), (error as Error).stack);
    isPlanned(error);
    return false;
  }
  for (const x of [random(4, 6), random(1, 3)]) {
    try {
      for (const result of [f(x)].flat())
        if (result instanceof tf.Tensor && result.shape.every((size) => size < 99)) result.dataSync();
    } catch (error) {
      isPlanned(error);
    }
  }
  return true;
}

describe('a file that is not as it was written', () => {
  let path: string;
  before(async () => {
    path = await exported((x: Tensor) => x.slice(0, 0, 3).linear(weight).add(1), [[random(4, 6)], [random(5, 6)]]);
  });
  const withBytes = (bytes: Buffer | string, to = newPath()) => (writeFileSync(to, bytes), to);
  const refuses = (edit: (graph: GraphJson) => unknown, message: RegExp) =>
    assert.rejects(tf.loadCompiled(withGraph(path, edit)), message);
  const withNode = (at: number, fields: object) => (graph: GraphJson) =>
    Object.assign(graph.graphs[0].nodes[at], fields);

  it('is refused wherever it is cut, and whichever byte has changed', async () => {
    const [whole, copy] = [readFileSync(path), newPath()];
    for (let at = 0; at < whole.length; at += at < 16 ? 1 : 7) {
      await assert.rejects(tf.loadCompiled(withBytes(whole.subarray(0, at), copy)), /too short|cut short/);
      const changed = Buffer.from(whole);
      changed[at] ^= 1 << (at % 8);
      await assert.rejects(tf.loadCompiled(withBytes(changed, copy), { trustKernels: true }), (error) =>
        String(error).includes(copy),
      );
    }
    const changed = Buffer.from(whole);
    changed[whole.length - 10] ^= 1;
    await assert.rejects(tf.loadCompiled(withBytes(changed)), /is damaged: its checksum does not match/);
  });

  it('says what it is instead', async () => {
    const plain = newPath();
    await tf.saveSafetensors(plain, { weight });
    await assert.rejects(tf.loadCompiled(plain), /is not a file that exportCompiled .* wrote/);
    await assert.rejects(tf.loadCompiled(withBytes('version https://git-lfs.github.com/spec/v1\n')), /Git LFS pointer/);
    await refuses((graph) => (graph.version = 2), /format version 2, and this release reads 1: upgrade tracefuse/);
    await refuses(withNode(0, { op: 'teleport' }), /"teleport" is no op that this release/);
    await refuses(withNode(0, { hint: 1 }), /a node has no field "hint"/);
  });

  it('has each op checked before anything is compiled', async () => {
    await refuses(withNode(0, { attrs: { dim: 2 } }), /slice: the attribute "dim" is missing, unknown or wrong/);
    await refuses(withNode(0, { attrs: { dim: '0); system("' } }), /the attribute "dim"/);
    await refuses(withNode(0, { attrs: { dim: 0, more: 1 } }), /the attribute "more"/);
    await refuses(withNode(0, { sizes: [0, 3, 0] }), /slice: does not take the sizes/);
    await refuses(withNode(0, { operands: [0, 0] }), /does not take these 2 operands/);
    await refuses(withNode(0, { operands: [1] }), /1 is no earlier value/);
    await refuses(withNode(0, { op: 'narrow', sizes: [2, 9] }), /9 elements from 2 do not fit/);
    // Only ops that users call can be stored, and not those that trust their sizes.
    await refuses(withNode(0, { op: 'iota' }), /"iota" is no op/);
    await refuses(withNode(1, { shape: [3, 7] }), /cannot make \[3, 7\] from \[18\]/);
  });

  it('is refused as it is loaded if its bodies do not nest', async () => {
    const fn = (x: Tensor) => tf.scan((sum, row) => [sum.add(row), null], x.sum(0), x)[0].neg();
    const loop = await exported(fn, [[random(4, 6)]]);
    const ops = graphIn(loop).graphs[0].nodes.map(({ op }) => op);
    const damages: [user: string, operand: string, RegExp][] = [
      ['neg', 'add', /a value of a body is used outside it/],
      ['neg', 'region.like', /a value of a body is used outside it/],
      ['result', 'sum', /result: sum is no branch or loop/],
    ];
    for (const [user, operand, message] of damages) {
      // The function's argument is the first value.
      const damaged = withGraph(loop, ({ graphs: [{ nodes }] }) => {
        (nodes[ops.indexOf(user)].operands as number[])[0] = ops.indexOf(operand) + 1;
      });
      await assert.rejects(tf.loadCompiled(damaged), message);
    }
    const returnsLoop = withGraph(loop, ({ graphs: [graph] }) => (graph.result = { tensor: ops.indexOf('scan') + 1 }));
    await assert.rejects(tf.loadCompiled(returnsLoop), /scan: is used as a tensor/);
  });

  it('is refused past the limits', async () => {
    const nested = (open: string, close: string) =>
      partOf(
        JSON.stringify(graphIn(path)).replace('"sizes":[0,', `"sizes":[${open.repeat(1e5)}0${close.repeat(1e5)},`),
      );
    await assert.rejects(
      tf.loadCompiled(writeParts(readParts(path).set('tracefuse.json', nested('["add",0,', ']')))),
      /an expression is nested past the limit of 256/,
    );
    const deep = Array.from({ length: 20 }).reduce((tree) => ({ list: [tree] }), {});
    await refuses((graph) => (graph.graphs[0].result = deep), /nested past the limit of 16/);
    await refuses(
      (graph) => (graph.graphs[0].nodes = Array.from({ length: 2 ** 17 + 1 }, () => ({ key: true }))),
      /nodes are over the limit of 131072/,
    );
    await refuses(withNode(0, { op: 'tile', attrs: undefined, sizes: [2 ** 40, 1] }), /over the limit of 4 GiB/);
  });

  it('is refused or runs soundly, with any bytes changed and the checksum repaired', () =>
    withoutCompiler(() => {
      const [whole, copy] = [readFileSync(path), newPath()];
      const edits = fc.array(
        fc.tuple(fc.nat(whole.length - 1), fc.constantFrom(...Buffer.from('0129-.e"[]{},\0\xff'))),
        { minLength: 1, maxLength: 3 },
      );
      const property = fc.asyncProperty(edits, async (changes) => {
        const changed = Buffer.from(whole);
        for (const [at, byte] of changes) changed[at] = byte;
        await refusedOrSound(withBytes(withChecksum(changed), copy));
      });
      return withSentinels(() => fc.assert(property, { numRuns: runs / 2, seed }));
    }));

  it('is refused or runs soundly, with any part of a node changed', () =>
    withoutCompiler(async () => {
      const [paths, copy] = [[] as string[], newPath()];
      for (const program of Object.values(programs)) paths.push(await exported(program, [[random(4, 6)]]));
      const values = fc.oneof(
        { weight: 6, arbitrary: fc.integer({ min: -2, max: 9 }) },
        {
          weight: 1,
          arbitrary: fc.constantFrom<unknown>(
            0.5,
            2 ** 40,
            -(2 ** 40),
            'NaN',
            'Infinity',
            null,
            true,
            false,
            [],
            [0],
            {},
            { scalar: 2 },
            'bool',
            'int8',
            'float16',
            'max',
            'reflect',
          ),
        },
      );
      let ran = 0;
      const property = fc.asyncProperty(
        fc.constantFrom(...paths),
        fc.nat(),
        fc.nat(),
        values,
        fc.option(fc.constantFrom(...storableNames()), { freq: 2 }),
        async (source, node, place, value, op) => {
          const edit = ({ graphs: [graph] }: GraphJson) => {
            const at = node % graph.nodes.length;
            const places = (holder: object): [object, string][] =>
              Object.entries(holder).flatMap(([key, item]): [object, string][] => [
                [holder, key],
                ...(typeof item === 'object' ? places(item as object) : []),
              ]);
            const all = places(graph.nodes[at]).filter(([, key]) => key !== 'op');
            if (op !== null && place % 3 === 0) graph.nodes[at].op = op;
            else Reflect.set(...all[place % all.length], value);
            // Later nodes would mostly refuse its result, and keep it from running.
            graph.nodes.length = at + 1;
            graph.result = { tensor: at + 1 };
          };
          ran += Number(await refusedOrSound(withGraph(source, edit, copy)));
        },
      );
      await withSentinels(() => fc.assert(property, { numRuns: runs, seed, endOnFailure: true }));
      assert.ok(ran > runs / 20, `only ${ran} ran`);
    }));
});
