import type { Tensor } from '../../lib/index.js';
import { moduleCases } from '../nn/module-fixtures.js';
import { assertAllClose, compileNow } from '../support/compare.js';

describe('layers on a GPU', () => {
  it("agree with PyTorch's", () => {
    const cases = moduleCases('cuda').filter((_, at) => at % 3 === 1 || at === 0);
    const f = compileNow((inputs: Tensor[][]) => cases.flatMap(({ run }, at) => run(...inputs[at])), {
      fullgraph: true,
    });
    assertAllClose(
      f(cases.map(({ inputs }) => inputs)),
      cases.flatMap(({ results }) => results),
    );
  });
});
