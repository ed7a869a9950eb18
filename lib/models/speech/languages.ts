/** Names that Whisper's files and users give, where Unicode's English name for the code is another. */
const otherNames: Readonly<Record<string, readonly string[] | undefined>> = {
  bn: ['bengali'],
  ca: ['valencian'],
  es: ['castilian'],
  ht: ['haitian'],
  lb: ['letzeburgesch'],
  mi: ['maori'],
  my: ['myanmar'],
  nl: ['flemish'],
  nn: ['nynorsk'],
  pa: ['panjabi'],
  ps: ['pushto'],
  ro: ['moldavian', 'moldovan'],
  si: ['sinhalese'],
  tl: ['tagalog'],
  zh: ['mandarin'],
};

/** From a token such as `<|fr|>` to its code. */
export const codeOfToken = (token: string): string => token.replace(/^<\|(.*)\|>$/, '$1');

/** Which of the codes a language has that is given as `fr`, `French` or `<|fr|>`. */
export function findLanguage(given: string, codes: readonly string[]): string | undefined {
  const name = codeOfToken(given.toLowerCase());
  if (codes.includes(name)) return name;
  const english = new Intl.DisplayNames('en', { type: 'language' });
  const isNamed = (code: string): boolean =>
    otherNames[code]?.includes(name) || english.of(code)?.toLowerCase() === name;
  return codes.find((code) => /^[a-z]{2,3}$/.test(code) && isNamed(code));
}
