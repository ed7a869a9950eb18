import { withSentinels } from '../support/sentinels.js';
import { fuzzPrograms } from './fuzz-programs.js';

describe('random programs', () => {
  it('give the same results and errors compiled as eager, as their sizes change', function () {
    this.timeout(0);
    withSentinels(() => fuzzPrograms('cpu', 12));
  });
});
