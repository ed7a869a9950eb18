import { testExamples } from '../doc-examples.js';

describe('the examples in the docs that load a large model', () => testExamples('large'));
