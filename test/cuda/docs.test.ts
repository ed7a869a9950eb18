import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Examples, needing, titleOf } from '../docs/examples.js';
import { allPrograms, root } from '../docs/pages.js';

// The bundle for a machine with a GPU has neither the docs nor TypeScript.
const hasDocs = existsSync(join(root, 'docs'));

(hasDocs ? describe : describe.skip)('the examples in the docs that need a GPU', () => {
  const programs = hasDocs ? needing(allPrograms(), 'gpu') : [];
  let examples: Examples;

  before(async () => {
    examples = new Examples(programs);
    await examples.run(programs);
  });
  after(() => examples.remove());

  for (const program of programs)
    it(`${titleOf(program)} runs, and prints what it shows`, () => examples.check(program));
});
