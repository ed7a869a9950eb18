/** Letter by letter, as in Python's tokenizers: `toLowerCase` gives the last sigma of a word its final form. */
export function lowerCase(text: string): string {
  return text.replaceAll('Σ', 'σ').toLowerCase();
}

/** Ordering a run of marks takes quadratic time, so a run that no language has is normalised in parts. */
export function normalForm(text: string, form: string): string {
  const parts = text.split(/([\p{M}\p{Grapheme_Extend}]{32})/u);
  return parts.map((part) => part.normalize(form)).join('');
}

/** JavaScript's `\s` takes U+FEFF for white space and leaves out U+0085, unlike Unicode and Python's tokenizers. */
export function withUnicodeSpaces({ source, flags }: RegExp): RegExp {
  const classes: Readonly<Record<string, string | undefined>> = {
    '\\s': '\\p{White_Space}',
    '\\S': '\\P{White_Space}',
  };
  return new RegExp(
    source.replace(/\\./gs, (escape) => classes[escape] ?? escape),
    flags,
  );
}
