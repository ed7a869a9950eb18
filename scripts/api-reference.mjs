// Writes docs/api.md from the built declarations of the package's entry points. With --check it only compares.
// It relies on how tsc prints them: a statement starts in the first column, and all but its last line is indented.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';

const root = fileURLToPath(new URL('..', import.meta.url));
const output = join(root, 'docs', 'api.md');

const statementPattern = /^(?:\/\*\*((?:(?!\*\/)[^])*)\*\/\n)?([a-z].*(?:\n[ }>)\]].*)*)/gm;
const declarationPattern =
  /^(export )?(?:declare )?((?:abstract )?(function|const|class|interface|type|enum) (\w+)[^]*)/;
const listPattern = /^(import|export) (?:type )?\{(.*)\}(?: from '(.*)')?;/;
const starPattern = /^export (?:type )?\*(?: as (\w+))? from '(.*)';/;

const sections = {
  Functions: ['function'],
  Classes: ['class'],
  Constants: ['const', 'enum'],
  Types: ['interface', 'type'],
};

function commentText(comment = '') {
  return comment.replace(/^ *\* ?/gm, '').trim();
}

/** `const abs: Unary`, with a function type of that name beside it, reads better as a function. */
function asFunction(declaration, locals) {
  const [, name, type] = /^const (\w+): (.*);$/.exec(declaration.code) ?? [];
  const signature = /^(?:type \w+ = )?(\(.*?\)) => (.*?);?$/.exec(locals.get(type)?.[0].code ?? type ?? '');
  if (signature === null) return declaration;
  return { ...declaration, kind: 'function', code: `function ${name}${signature[1]}: ${signature[2]};` };
}

/** Maps each name that a file exports to its declarations: overloads, or a class and its interface. */
function exportsOf(file) {
  const exported = new Map();
  const locals = new Map();
  const links = new Map();
  const from = (specifier) =>
    specifier.startsWith('.') ? exportsOf(resolve(dirname(file), specifier.replace(/\.js$/, '.d.ts'))) : new Map();
  const own = (name) => locals.get(name)?.map((each) => asFunction(each, locals)) ?? links.get(name)?.();

  for (const [, comment, statement] of readFileSync(file, 'utf8').matchAll(statementPattern)) {
    const [list, star, declaration] = [listPattern, starPattern, declarationPattern].map((each) =>
      each.exec(statement),
    );
    if (list !== null) {
      const [, direction, items, specifier] = list;
      for (const [, name, alias = name] of items.matchAll(/(?:type )?(\w+)(?: as (\w+))?/g)) {
        const find = () => (specifier === undefined ? own(name) : from(specifier).get(name)?.());
        (direction === 'import' ? links : exported).set(alias, find);
      }
    } else if (star !== null) {
      const [, namespace, specifier] = star;
      for (const [name, find] of from(specifier)) exported.set(namespace ? `${namespace}.${name}` : name, find);
    } else if (declaration !== null) {
      const [, isExported, code, kind, name] = declaration;
      locals.set(name, [...(locals.get(name) ?? []), { name, kind, code, text: commentText(comment) }]);
      if (isExported) exported.set(name, () => own(name));
    }
  }
  return exported;
}

function entryOf(name, find) {
  const found = find();
  if (found === undefined) throw new Error(`found no declaration of the export ${name}`);
  const classes = found.filter(({ kind }) => kind === 'class');
  const shown = classes.length > 0 ? classes : found;
  const code = shown.map((each) =>
    each.code
      .replace(/^ +(?:\/\*\*.*\*\/\n +)?(?:#private|private .*);\n/gm, '')
      .replace(` ${each.name}`, ` ${name.split('.').at(-1)}`),
  );
  const texts = new Set(shown.map(({ text }) => text));
  return { kind: shown[0].kind, page: [`#### ${name}`, ...texts, `\`\`\`ts\n${code.join('\n')}\n\`\`\``] };
}

function pageOf(specifier, file) {
  const entries = [...exportsOf(file)]
    .sort(([a], [b]) => a.localeCompare(b, 'en'))
    .map(([name, find]) => entryOf(name, find));
  const parts = Object.entries(sections).flatMap(([title, kinds]) => {
    const chosen = entries.filter(({ kind }) => kinds.includes(kind));
    return chosen.length === 0 ? [] : [`### ${title}`, ...chosen.flatMap(({ page }) => page)];
  });
  return [`## \`${specifier}\``, ...parts];
}

const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const paragraphs = [
  '# API reference',
  'Every export, with its signature. `npm run docs:api` writes this page from the declarations: edit their comments.',
  'An op whose first parameter is `input` or `probs` is also a method of `Tensor`, as are `to(dtype)` and `float()`.\n' +
    '[Tensors](tensors.md) covers dtypes, promotion and errors.',
  ...Object.entries(exports).flatMap(([path, { types }]) =>
    types ? pageOf(name + path.slice(1), join(root, types)) : [],
  ),
];
const page = await format(paragraphs.join('\n\n'), { ...(await resolveConfig(output)), filepath: output });

if (!process.argv.includes('--check')) {
  writeFileSync(output, page);
} else if (readFileSync(output, 'utf8') !== page) {
  console.error('docs/api.md is out of date: run `npm run docs:api`');
  process.exitCode = 1;
}
