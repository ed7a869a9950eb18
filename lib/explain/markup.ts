// The only way to make markup. Whatever a template is given stays text, unless it is markup already.

class Markup {
  constructor(readonly source: string) {}
}

export type { Markup };

type Content = Markup | string | number | undefined | readonly Content[];

function sourceOf(content: Content): string {
  if (content === undefined) return '';
  if (content instanceof Markup) return content.source;
  if (typeof content === 'object') return content.map(sourceOf).join('');
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Not named `html`, because a formatter would then add white space to its templates. */
export function markup(literals: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(literals.reduce((source, literal, at) => source + sourceOf(contents[at - 1]) + literal));
}
