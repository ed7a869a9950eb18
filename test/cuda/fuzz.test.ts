import { fuzzPrograms } from '../compiler/fuzz-programs.js';

describe('random programs on a GPU', () => {
  it("give the CPU's results and errors, as their sizes change", () => fuzzPrograms('cuda', 10));
});
