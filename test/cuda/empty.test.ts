import { emptyCases } from '../capture/empty-cases.js';

describe('empty tensors on a GPU', () => emptyCases('cuda'));
