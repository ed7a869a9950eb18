// The sizes cross the tiles (4 to 8 rows, 4 to 48 columns), the blocks (192 rows, 96 columns) and a panel's depth (512).
import assert from 'node:assert/strict';
import { compile, embedding, linear, matmul, tensor } from '../../../lib/index.js';
import type { Tensor } from '../../../lib/index.js';
import { range } from '../../../lib/support/collections.js';
import { assertClose, columnMajor, noise, spacedOut } from '../numbers.js';

/** Both have the same batch dimensions, or the right one has none. */
function reference(left: Tensor, right: Tensor, bias?: Tensor): Float64Array {
  const [a, b, offsets] = [left.dataSync('float64'), right.dataSync('float64'), bias?.dataSync('float64')];
  const [height, depth, columns] = [left.size(-2), left.size(-1), right.size(-1)];
  const rows = left.shape.slice(0, -1).reduce((count, size) => count * size);
  const result = new Float64Array(rows * columns);
  for (let row = 0; row < rows; row++) {
    const matrix = right.shape.length === 2 ? 0 : Math.floor(row / height) * depth * columns;
    if (offsets) result.set(offsets, row * columns);
    for (let level = 0; level < depth; level++) {
      const factor = a[row * depth + level];
      for (let column = 0; column < columns; column++) {
        result[row * columns + column] += factor * b[matrix + level * columns + column];
      }
    }
  }
  return result;
}

function toleranceFor(left: Tensor): number {
  return (left.size(-1) + 4) * (left.dtype === 'float64' ? 2 ** -52 : 2 ** -23);
}

/** The first use reads the right operand in place, the second packs it, and the third finds it packed. */
function assertRepeatedly(compute: () => Tensor, expected: Float64Array, tolerance: number, what: string): void {
  for (const use of [1, 2, 3]) assertClose(compute(), expected, tolerance, `use ${use} of ${what}`);
}

function checkMatmul(left: Tensor, right: Tensor): void {
  const what = `[${left.shape.join()}] by [${right.shape.join()}]`;
  assertRepeatedly(() => matmul(left, right), reference(left, right), toleranceFor(left), what);
}

function checkLinear(input: Tensor, weight: Tensor, bias?: Tensor): void {
  const expected = reference(input, weight.transpose(0, 1), bias);
  const what = `[${input.shape.join()}] by a ${weight.dtype} weight of [${weight.shape.join()}]`;
  assertRepeatedly(() => linear(input, weight, bias), expected, toleranceFor(input), what);
}

function isEvicted(weight: Tensor): boolean | undefined {
  return weight.view?.storage.isEvicted;
}

describe('the matmul kernel', () => {
  for (const dtype of ['float32', 'float64'] as const) {
    const check = (rows: number, depth: number, columns: number): void => {
      checkMatmul(noise([rows, depth], 1, dtype), noise([depth, columns], 2, dtype));
      checkLinear(noise([rows, depth], 3, dtype), noise([columns, depth], 4, dtype), noise([columns], 5, dtype));
    };

    it(`has every row tail in ${dtype}`, () => {
      for (const rows of [...range(17, 1), 191, 192, 193, 385]) check(rows, 7, 50);
    });

    it(`has every column tail in ${dtype}`, () => {
      for (const columns of [...range(49, 1), 95, 96, 97, 193]) check(9, 5, columns);
    });

    it(`takes any depth in ${dtype}, also none`, () => {
      for (const depth of [0, 1, 2, 3, 4, 5, 511, 512, 513, 1025, 1539]) check(11, depth, 53);
    });

    it(`crosses all blocks at once in ${dtype}`, () => check(197, 515, 101));

    it(`reads transposed, strided and repeated operands in ${dtype}`, () => {
      const repeated = (matrix: Tensor): Tensor => matrix.slice(0, 1, 2).expand(matrix.shape);
      const offset = (matrix: Tensor): Tensor => matrix.slice(0, 1).slice(1, 1);
      for (const [arrangeLeft, arrangeRight] of [
        [columnMajor, spacedOut],
        [spacedOut, columnMajor],
        [columnMajor, columnMajor],
        [repeated, repeated],
        [offset, offset],
      ]) {
        checkMatmul(arrangeLeft(noise([19, 523], 1, dtype)), arrangeRight(noise([523, 55], 2, dtype)));
      }
    });

    it(`multiplies batches in ${dtype}`, () => {
      checkMatmul(noise([2, 3, 13, 520], 1, dtype), noise([2, 3, 520, 51], 2, dtype));
      checkMatmul(noise([3, 199, 6], 1, dtype), columnMajor(noise([3, 6, 99], 2, dtype)));
      checkMatmul(noise([9, 3, 5], 1, dtype).transpose(0, 1), noise([5, 17], 2, dtype).expand([3, 5, 17]));
      checkMatmul(noise([9, 3, 5], 1, dtype).transpose(0, 1), noise([5, 17], 2, dtype));
    });
  }

  for (const dtype of ['float16', 'bfloat16'] as const) {
    it(`takes ${dtype} weights beside a float32 input`, () => {
      for (const [rows, depth, columns] of [
        [1, 1, 1],
        [1, 513, 97],
        [13, 33, 49],
        [193, 7, 17],
      ]) {
        checkLinear(noise([rows, depth], 1), noise([columns, depth], 2, dtype), noise([columns], 3, dtype));
        checkLinear(noise([rows, depth], 1), spacedOut(noise([columns, depth], 2, dtype)));
      }
    });

    it(`adds ${dtype} products in float32, and rounds once`, () => {
      const [left, right] = [noise([5, 700], 1, dtype), noise([700, 19], 2, dtype)];
      assert.deepEqual(matmul(left, right).dataSync(), matmul(left.float(), right.float()).to(dtype).dataSync());
    });
  }

  it('keeps a NaN in its own row and column', () => {
    const poisoned = (shape: number[]): Tensor => tensor(noise(shape, 1).dataSync('float32').with(0, NaN), { shape });
    const [left, right] = [poisoned([9, 5]), poisoned([5, 50])];
    const expected = Uint8Array.from(reference(left, right), (value) => Number(Number.isNaN(value)));
    for (let use = 0; use < 2; use++) assert.deepEqual(matmul(left, right).isnan().dataSync(), expected);
  });
});

describe('a weight that is used repeatedly', () => {
  for (const dtype of ['float32', 'float16', 'bfloat16'] as const) {
    const packedWeight = (): { weight: Tensor; values: Float32Array } => {
      const weight = noise([203, 171], 1, dtype);
      const values = weight.dataSync('float32');
      checkLinear(noise([3, 171], 2), weight);
      assert.equal(isEvicted(weight), true);
      return { weight, values };
    };

    it(`is kept only in packed form, and reads back the same, in ${dtype}`, () => {
      const { weight, values } = packedWeight();
      assert.deepEqual(weight.dataSync(), values);
    });

    it(`still serves embedding, and then keeps both forms, in ${dtype}`, () => {
      const { weight, values } = packedWeight();
      const rows = embedding(tensor([202, 0], { dtype: 'int64' }), weight);
      assert.deepEqual([...rows.dataSync()], [...values.subarray(202 * 171), ...values.subarray(0, 171)]);
      checkLinear(noise([3, 171], 2), weight);
      assert.equal(isEvicted(weight), false);
    });
  }

  it('reads back through a view that was made before it was packed', async () => {
    const weight = noise([171, 203], 1);
    const column = weight.select(1, 202);
    const values = column.dataSync();
    checkMatmul(noise([3, 171], 2), weight);
    assert.equal(isEvicted(weight), true);
    assert.deepEqual(await column.data(), values);
  });

  it('gives up its plain pages, but not while a read or the same run needs them', async () => {
    const input = noise([3, 171], 2);
    const project = compile((weight: Tensor) => input.matmul(weight), { backend: 'eager' });
    const weight = noise([171, 203], 1);
    const plain = weight.view?.storage.acquire() as Uint8Array;
    checkMatmul(input, weight);
    const middle = plain.subarray(plain.length / 2, plain.length / 2 + 64);
    if (process.platform === 'linux') assert.deepEqual(middle, new Uint8Array(64));

    const [table, expected] = [noise([171, 203], 1), weight.neg().dataSync()];
    const negateAndProject = compile(() => [table.neg(), input.matmul(table)], { backend: 'eager' });
    for (let round = 0; round < 3; round++) assert.deepEqual(negateAndProject()[0].dataSync(), expected);

    // Behind a long job, so that the read waits.
    noise([600, 600], 3).matmul(noise([600, 600], 4));
    const pending = weight.neg();
    const reading = pending.data();
    project(pending);
    project(pending).dataSync();
    assert.equal(isEvicted(pending), true);
    assert.deepEqual(await reading, expected);
  });

  it('can be packed both ways round, and multiplied by itself', () => {
    const weight = noise([150, 150], 1);
    const [input, transposed] = [noise([3, 150], 2), weight.transpose(0, 1)];
    const expected = [reference(input, weight), reference(input, transposed), reference(weight, weight)];
    assertRepeatedly(() => matmul(input, weight), expected[0], toleranceFor(input), 'the weight');
    assertRepeatedly(() => matmul(input, transposed), expected[1], toleranceFor(input), 'its transpose');
    assertRepeatedly(() => matmul(weight, weight), expected[2], toleranceFor(input), 'its square');
  });

  it('is packed apart from the other slices of its storage', () => {
    const joined = noise([300, 120], 1);
    for (const weight of joined.chunk(3)) checkLinear(noise([3, 120], 2), weight);
    for (const start of range(8)) checkLinear(noise([3, 100], 2), joined.slice(1, start, start + 100));
    assert.equal(isEvicted(joined), false);
  });
});
