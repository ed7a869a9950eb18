import { Examples, needing, titleOf } from '../docs/examples.js';
import { allPrograms } from '../docs/pages.js';
import { orSkip } from './network.js';

/** Adds a test for each example in the docs that has the mark. */
export function testExamples(need: 'hub' | 'large'): void {
  const programs = needing(allPrograms(), need);
  let examples: Examples;

  before(async () => {
    examples = new Examples(programs);
    await examples.run(programs);
  });
  after(() => examples.remove());

  for (const program of programs) {
    it(`${titleOf(program)} runs, and prints what it shows`, function () {
      const checking = Promise.resolve().then(() => examples.check(program));
      return orSkip(this, checking);
    });
  }
}
