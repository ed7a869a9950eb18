import { emptyCases } from './empty-cases.js';

describe('empty tensors', () => emptyCases('cpu'));
