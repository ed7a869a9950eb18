// Finds the examples in the manual. "Examples in the docs" in docs/architecture.md has the rules that pages follow.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export interface Block {
  /** Of its first line of code. */
  readonly line: number;
  readonly code: string;
  readonly marks: readonly string[];
  /** All that it prints, where the page shows that. */
  readonly output: string | undefined;
}

/** A block, and those that continue it. */
export interface Program {
  readonly page: string;
  /** Of its module. */
  readonly name: string;
  readonly blocks: Block[];
  readonly setups: { line: number; code: string }[];
}

export const importPattern = /^import\s[^;]*;/gm;

const knownMark = /^(?:hub|large|gpu|continues|numbers vary|types only|quotes \S+|[A-Z_]+=\S*)$/;

const partPattern = new RegExp(
  [
    '<!-- example setup\\n(?<setup>[^]*?)-->',
    '<!-- example: (?<marks>.*?) -->',
    '^(?<indent> *)```(?<language>\\w*)\\n(?<code>[^]*?)^ *```$(?:\\s*```(?:text)?\\n(?<output>[^]*?)^ *```$)?',
  ].join('|'),
  'gm',
);

export const marksOf = ({ blocks }: Program) => blocks.flatMap(({ marks }) => marks);

export function programsIn(page: string, text: string): Program[] {
  const programs: Program[] = [];
  let [marks, setups]: [string[], Program['setups']] = [[], []];
  for (const { index, groups = {} } of text.matchAll(partPattern)) {
    const line = text.slice(0, index).split('\n').length + 1;
    if (groups.setup !== undefined) setups.push({ line, code: groups.setup });
    else if (groups.marks !== undefined) marks.push(...groups.marks.split(', '));
    else if (['ts', 'typescript', 'js', 'javascript'].includes(groups.language)) {
      const unknown = marks.find((mark) => !knownMark.test(mark));
      if (unknown !== undefined) throw new Error(`${page}:${line}: an example cannot be marked "${unknown}"`);
      const code = groups.code.replaceAll(new RegExp(`^${groups.indent}`, 'gm'), '');
      const isQuote = marks.some((mark) => mark.startsWith('quotes '));
      const starts = isQuote || (code.search(importPattern) >= 0 && !marks.includes('continues'));
      if (starts || programs.length === 0)
        programs.push({ page, name: `${basename(page, '.md')}-${line}`, blocks: [], setups: [] });
      programs.at(-1)?.blocks.push({ line, code, marks, output: groups.output });
      programs.at(-1)?.setups.push(...setups);
      [marks, setups] = [[], []];
    }
  }
  return programs;
}

/** Of the pages that `DOC_PAGES` names, such as `README,tensors`, or of all. The API reference has only declarations. */
export function allPrograms(): Program[] {
  const asked = process.env.DOC_PAGES?.split(',');
  return ['README.md', ...readdirSync(join(root, 'docs')).map((file) => `docs/${file}`)]
    .filter(
      (page) => page.endsWith('.md') && page !== 'docs/api.md' && (asked?.includes(basename(page, '.md')) ?? true),
    )
    .flatMap((page) => programsIn(page, readFileSync(join(root, page), 'utf8')));
}
