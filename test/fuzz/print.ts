import { secondBlocks } from './program.js';
import type { Program, Statement } from './program.js';

function printBlock(block: readonly Statement[], indent: string): string[] {
  return block.flatMap((statement) => {
    const inner = `${indent}  `;
    if (statement.kind === 'ops') {
      const lines = statement.instructions.map(({ name, numbers }) => `${inner}${name}(${numbers.join(', ')})`);
      return [`${indent}ops, form ${statement.n} {`, ...lines, `${indent}}`];
    }
    if (!('body' in statement)) {
      const form = [statement.n, ...('numbers' in statement ? statement.numbers : [])].join(' ');
      return [`${indent}${statement.kind}(to r${statement.to}, from r${statement.from}, form ${form})`];
    }
    const { kind, from, body, other } = statement;
    const second = secondBlocks[kind];
    return [
      `${indent}${kind === 'finally' ? 'try' : kind}${/Data|cond|Loop|scan/.test(kind) ? ` (r${from})` : ''} {`,
      ...printBlock(body, inner),
      ...(second ? [`${indent}} ${second} {`, ...printBlock(other, inner)] : []),
      `${indent}}`,
    ];
  });
}

/** interpret.ts says what each statement does. */
export function printProgram({ statements, calls, form, sharedCaches, dynamic, recompileLimit, backend }: Program) {
  return [
    ...(sharedCaches ? ['the caches start as views of one buffer'] : []),
    `${form} function, with dynamic: ${dynamic}, recompileLimit: ${recompileLimit}, backend: ${backend} {`,
    ...printBlock(statements, '  '),
    '}',
    ...calls.map(
      ({ sizes, scalar, position, flag, weights, readNow }) =>
        `call(sizes [${sizes.join(', ')}], scalar ${Object.is(scalar, -0) ? '-0' : scalar}, position ${position}, ` +
        `flag ${flag}, weights ${weights})${readNow ? ', read at once' : ''}`,
    ),
  ].join('\n');
}
