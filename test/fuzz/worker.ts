// One batch of scripts/fuzz.ts.
import { fuzz } from './fuzzer.js';
import type { FuzzJob } from './fuzzer.js';

process.send?.(await fuzz(JSON.parse(process.argv[2]) as FuzzJob), () => process.disconnect());
