// Jinja's expressions, from the loosest binding to the tightest.
import type { Lexer, Token } from './lexer.js';
import { Str } from './str.js';
import type { Argument, Expression, Step } from './syntax.js';

const constants = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const comparisons = ['==', '!=', '<', '<=', '>', '>=', 'in'];
/** All group from the left, unlike Python's `**`. */
const arithmetic = [['+', '-'], ['~'], ['*', '/', '//', '%'], ['**']];

export class ExpressionParser {
  /** The texts and strings that the template spells. */
  readonly literals: string[] = [];
  protected position = 0;

  constructor(protected readonly lexer: Lexer) {}

  protected get token(): Token {
    return this.lexer.tokens[this.position];
  }

  protected unexpected(wanted: string): SyntaxError {
    return this.lexer.error(`expected ${wanted}, not ${this.token.text}`, this.token.offset);
  }

  /** Whether these names or symbols come next. */
  protected sees(...texts: string[]): boolean {
    return texts.every((text, ahead) => {
      const token = this.lexer.tokens.at(this.position + ahead);
      return token?.text === text && (token.kind === 'name' || token.kind === 'symbol');
    });
  }

  protected skips(...texts: string[]): boolean {
    const found = this.sees(...texts);
    if (found) this.position += texts.length;
    return found;
  }

  protected expect(text: string): void {
    if (!this.skips(text)) throw this.unexpected(text);
  }

  protected take(kind: Token['kind']): string {
    if (this.token.kind !== kind) throw this.unexpected(`a ${kind}`);
    return this.lexer.tokens[this.position++].text;
  }

  protected literal(text: string): Expression {
    this.literals.push(text);
    return { kind: 'literal', value: Str.of(text) };
  }

  /** Items between commas, through `closing`. */
  protected listOf<Item>(closing: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.skips(closing)) {
      items.push(item());
      if (!this.sees(closing)) this.expect(',');
    }
    return items;
  }

  /** One item, or a tuple without brackets. */
  protected tuple(item = (): Expression => this.expression()): Expression {
    const items = [item()];
    if (!this.sees(',')) return items[0];
    while (this.skips(',') && !['}}', '%}', ')', 'in', '='].some((end) => this.sees(end))) items.push(item());
    return { kind: 'tuple', items };
  }

  protected expression(): Expression {
    let value = this.disjunction();
    while (this.skips('if')) {
      const test = this.disjunction();
      value = { kind: 'conditional', test, ifTrue: value, ifFalse: this.skips('else') ? this.expression() : undefined };
    }
    return value;
  }

  protected disjunction(): Expression {
    return this.binary(['or'], () => this.binary(['and'], () => this.negation()));
  }

  protected filter(): Step {
    return { name: this.take('name'), args: this.skips('(') ? this.arguments() : [] };
  }

  private binary(operators: readonly string[], operand: () => Expression): Expression {
    for (let left = operand(); ;) {
      const operator = operators.find((text) => this.skips(text));
      if (operator === undefined) return left;
      left = { kind: 'binary', operator, left, right: operand() };
    }
  }

  private negation(): Expression {
    if (this.skips('not')) return { kind: 'not', operand: this.negation() };
    const first = this.arithmetic(0);
    const rest: [string, Expression][] = [];
    for (;;) {
      const operator = this.skips('not', 'in') ? 'not in' : comparisons.find((text) => this.skips(text));
      if (operator === undefined) return rest.length === 0 ? first : { kind: 'compare', first, rest };
      rest.push([operator, this.arithmetic(0)]);
    }
  }

  private arithmetic(level: number): Expression {
    if (level < arithmetic.length) return this.binary(arithmetic[level], () => this.arithmetic(level + 1));
    for (let operand = this.signed(); ;) {
      if (this.skips('|')) operand = { kind: 'filter', operand, step: this.filter() };
      else if (this.skips('is', 'not')) operand = { kind: 'not', operand: this.test(operand) };
      else if (this.skips('is')) operand = this.test(operand);
      else if (this.skips('(')) operand = { kind: 'call', callee: operand, args: this.arguments() };
      else return operand;
    }
  }

  /** One argument needs no brackets, as in `is divisibleby 3`. */
  private test(operand: Expression): Expression {
    const name = this.take('name');
    const hasBareArgument =
      this.token.kind === 'symbol'
        ? this.sees('[') || this.sees('{')
        : !['else', 'or', 'and'].some((word) => this.sees(word));
    const bare = hasBareArgument ? [{ name: undefined, value: this.postfix() }] : undefined;
    return { kind: 'test', operand, step: { name, args: bare ?? (this.skips('(') ? this.arguments() : []) } };
  }

  private signed(): Expression {
    if (this.skips('-')) return { kind: 'negative', operand: this.signed() };
    return this.skips('+') ? { kind: 'positive', operand: this.signed() } : this.postfix();
  }

  private postfix(): Expression {
    for (let object = this.primary(); ;) {
      if (this.skips('(')) object = { kind: 'call', callee: object, args: this.arguments() };
      else if (this.skips('[')) object = this.subscript(object);
      else if (!this.skips('.')) return object;
      else if (this.token.kind === 'integer') object = { kind: 'item', object, key: this.primary() };
      else object = { kind: 'attribute', object, name: this.take('name') };
    }
  }

  private subscript(object: Expression): Expression {
    const bounds: (Expression | undefined)[] = [];
    do bounds.push(this.sees(':') || this.sees(']') ? undefined : this.expression());
    while (bounds.length < 3 && this.skips(':'));
    this.expect(']');
    const [key] = bounds;
    if (bounds.length > 1) return { kind: 'slice', object, bounds };
    return { kind: 'item', object, key: key ?? { kind: 'tuple', items: [] } };
  }

  private arguments(): Argument[] {
    return this.listOf(')', () => {
      const isKeyword = this.token.kind === 'name' && this.sees(this.token.text, '=');
      const name = isKeyword ? this.take('name') : ['*', '**'].find((text) => this.skips(text));
      if (isKeyword) this.expect('=');
      return { name, value: this.expression() };
    });
  }

  private primary(): Expression {
    const { kind } = this.token;
    if (kind === 'name') {
      const name = this.take(kind);
      const value = constants.get(name);
      return value === undefined ? { kind, name } : { kind: 'literal', value };
    }
    if (kind === 'integer' || kind === 'float') {
      const digits = this.take(kind).replaceAll('_', '');
      return { kind: 'literal', value: kind === 'integer' ? BigInt(digits) : Number(digits) };
    }
    if (kind === 'string') {
      let text = '';
      while (this.token.kind === kind) text += this.take(kind);
      return this.literal(text);
    }
    if (this.skips('[')) return { kind: 'list', items: this.listOf(']', () => this.expression()) };
    if (this.skips('{')) return { kind: 'dict', entries: this.listOf('}', () => this.entry()) };
    if (this.skips('(', ')')) return { kind: 'tuple', items: [] };
    if (!this.skips('(')) throw this.unexpected('a value');
    const inner = this.tuple();
    this.expect(')');
    return inner;
  }

  private entry(): [Expression, Expression] {
    const key = this.expression();
    this.expect(':');
    return [key, this.expression()];
  }
}
