import { faultCases, modes } from '../capture/fault-cases.js';

describe('an error in the data on a GPU', () => {
  // Every run on a GPU is queued.
  for (const mode of ['eager', 'compiled']) describe(mode, () => faultCases('cuda', modes[mode], () => {}));
});
