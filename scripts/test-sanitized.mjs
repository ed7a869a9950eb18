// Runs the tests on an addon that cmake-js builds with AddressSanitizer and UndefinedBehaviorSanitizer. Generated
// kernels get the same flags. Arguments go to mocha.
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { nodeDir, root, run } from './run.mjs';

console.error('Building the addon with sanitizers, which takes a few minutes...');
run('cmake-js', ['build', '--out', 'build-sanitize', '--parallel', String(availableParallelism())], {
  env: nodeDir ? { npm_config_nodedir: nodeDir } : {},
  quiet: true,
});

// Node itself is not built with ASan, whose runtime must come first, and must find the C++ one when it starts.
const runtimes = ['libasan.so', 'libstdc++.so'].map((name) =>
  run('g++', [`-print-file-name=${name}`], { quiet: true }).trim(),
);

run('mocha', ['--timeout', '900000', ...process.argv.slice(2)], {
  env: {
    TRACEFUSE_ADDON: join(root, 'build-sanitize', 'Release', 'tracefuse.node'),
    LD_PRELOAD: runtimes.join(' '),
    // Node does not free everything at exit, and the pool lives as long as the process.
    ASAN_OPTIONS: 'detect_leaks=0:allocator_may_return_null=1',
    UBSAN_OPTIONS: 'print_stacktrace=1',
  },
});
