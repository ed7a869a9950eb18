import type { Config } from '../json.js';
import { lowerCase, normalForm } from './unicode.js';

const invisible = /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\ufffd]/gu;
const otherSpace = /[^\P{White_Space} ]/gu;

// Python's tokenizers starts the fifth supplementary range at 2B920, where Unicode's block starts at 2B820.
const ideograph =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

/** The library's own misses the ideographs past U+FFFF, and lowers the case by context. */
export function bertNormalizer(config: Config): (text: string) => string {
  const clean = config.flag('clean_text', true);
  const spaceIdeographs = config.flag('handle_chinese_chars', true);
  const lower = config.flag('lowercase', true);
  const stripAccents = config.flag('strip_accents', lower);
  return (original) => {
    let text = original;
    if (clean) text = text.replace(invisible, '').replace(otherSpace, ' ');
    if (spaceIdeographs) text = text.replace(ideograph, ' $& ');
    if (stripAccents) text = normalForm(text, 'NFD').replace(/\p{Mn}+/gu, '');
    return lower ? lowerCase(text) : text;
  };
}
