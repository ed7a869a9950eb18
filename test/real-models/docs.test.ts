import { testExamples } from './doc-examples.js';

describe('the examples in the docs that load a model', () => testExamples('hub'));
