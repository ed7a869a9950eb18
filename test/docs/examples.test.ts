import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../support/child.js';
import { Examples, needing, titleOf } from './examples.js';
import { shows } from './output.js';
import { allPrograms, marksOf, programsIn, root } from './pages.js';
import type { Program } from './pages.js';

const quotedFile = (program: Program) =>
  marksOf(program)
    .find((mark) => mark.startsWith('quotes '))
    ?.slice('quotes '.length);

const fence = (code: string, language = 'ts') => `\`\`\`${language}\n${code}\n\`\`\`\n\n`;

describe('the examples in the docs', () => {
  const programs = allPrograms();
  const local = needing(programs, undefined);
  let examples: Examples;

  before(async function () {
    this.timeout(600_000);
    examples = new Examples(programs.filter((program) => quotedFile(program) === undefined));
    // An example that loads a model without saying so then fails on every machine.
    await examples.run(local, { HF_HUB_OFFLINE: '1', HF_HUB_CACHE: scratchFolder() });
  });
  after(() => examples.remove());

  it('have no type errors', () => assert.ok(examples.typeErrors === '', examples.typeErrors));

  for (const program of local) it(`${titleOf(program)} runs, and prints what it shows`, () => examples.check(program));

  for (const program of programs) {
    const file = quotedFile(program);
    if (file === undefined) continue;
    it(`${titleOf(program)} is in ${file}`, () => {
      const source = readFileSync(join(root, file), 'utf8');
      const lines = program.blocks.flatMap(({ code }) => code.split('\n'));
      assert.deepEqual(
        lines.filter((line) => line.trim() !== '// ...' && !source.includes(line.trim())),
        [],
      );
    });
  }
});

describe('the check of examples', () => {
  it('compares output by the digits that are shown', () => {
    assert.ok(shows('[0.731, 2] ...', '[ 0.7310586, 2 ] and more\n'));
    assert.ok(!shows('[0.731, 2]', '[ 0.7330586, 2 ]'));
    assert.ok(!shows('[0.731, 2]', '[ 0.731, 23 ]'));
    assert.ok(shows('1.5 ms, 3 runs', '20 ms, 4 runs', true));
  });

  it('finds a type error, a throw and a wrong output, by their lines', async () => {
    const start = "import 'node:os';\n";
    const page = [
      fence(`${start}const count: string = 1;`),
      fence(`${start}throw new Error('broken');`),
      fence(`${start}const count = 1;`) + fence('console.log(count); // 2'),
      fence(`${start}console.log(1);`) + fence('2', 'text'),
    ];
    const programs = programsIn('page.md', page.join(''));
    const examples = new Examples(programs);
    try {
      await examples.run(programs);
      assert.match(examples.typeErrors, /^page\.md:3: error/);
      assert.throws(() => examples.check(programs[1]), /broken/);
      assert.throws(() => examples.check(programs[2]), /page\.md:17 shows\n2\nbut prints\n1/);
      assert.throws(() => examples.check(programs[3]), /shows\n2\n\nbut prints\n1/);
    } finally {
      examples.remove();
    }
  });
});
