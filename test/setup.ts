// Tests compile into a cache of their own, so that they neither trust nor fill the user's.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cache = mkdtempSync(join(tmpdir(), 'tracefuse-test-'));
process.env.TRACEFUSE_CACHE = cache;
// On a busy machine, the warning about a slow compiler would fail tests that expect none.
process.env.TRACEFUSE_COMPILE_TIMEOUT = '2400';
process.on('exit', () => rmSync(cache, { recursive: true, force: true }));
