// Jinja's tags, with its loop controls and transformers' `generation`.
import { ExpressionParser } from './parse-expressions.js';
import type { Expression, Macro, Statement, Step } from './syntax.js';

export class Parser extends ExpressionParser {
  /** Stops before a tag that is one of `ends`, or with none, at the end of the template. */
  statements(...ends: string[]): Statement[] {
    const body: Statement[] = [];
    while (ends.length === 0 ? this.token.kind !== 'end' : !ends.some((end) => this.sees('{%', end))) {
      if (this.token.kind === 'data') {
        body.push({ kind: 'output', value: this.literal(this.take('data')) });
      } else if (this.skips('{{')) {
        body.push({ kind: 'output', value: this.tuple() });
        this.expect('}}');
      } else if (this.skips('{%')) {
        body.push(this.tag());
        this.expect('%}');
      } else {
        throw this.unexpected(ends.join(' or '));
      }
    }
    return body;
  }

  /** From the end of the opening tag. */
  private section(...ends: string[]): Statement[] {
    this.skips(':');
    this.expect('%}');
    return this.statements(...ends);
  }

  /** Through the name of the closing tag. */
  private lastSection(end: string): Statement[] {
    const body = this.section(end);
    this.skips('{%', end);
    return body;
  }

  /** Through the name of the closing tag, with or without an `else` before it. */
  private otherwise(end: string): Statement[] {
    return this.skips('{%', 'else') || !this.skips('{%', end) ? this.lastSection(end) : [];
  }

  private tag(): Statement {
    const name = this.take('name');
    switch (name) {
      case 'if':
        return this.branches();
      case 'for':
        return this.loop();
      case 'break':
      case 'continue':
        return { kind: name };
      case 'print':
        return { kind: 'output', value: this.expression() };
      case 'set': {
        const target = this.target();
        if (this.skips('=')) return { kind: 'set', target, value: this.tuple() };
        return { kind: 'capture', target, filters: this.filters(), body: this.lastSection('endset') };
      }
      case 'filter': {
        const filters = [this.filter(), ...this.filters()];
        return { kind: 'capture', target: undefined, filters, body: this.lastSection('endfilter') };
      }
      case 'with':
        return { kind: 'with', bindings: this.bindings(), body: this.lastSection('endwith') };
      // It marks the assistant's text for training.
      case 'generation':
        return { kind: 'with', bindings: [], body: this.lastSection('endgeneration') };
      case 'macro':
        return { kind: 'macro', macro: this.macro(this.take('name'), this.parameters(), 'endmacro') };
      case 'call': {
        const parameters = this.sees('(') ? this.parameters() : [];
        const call = this.expression();
        if (call.kind !== 'call') throw this.unexpected('a call');
        return { kind: 'callBlock', call, caller: this.macro('caller', parameters, 'endcall') };
      }
      default:
        throw this.lexer.error(`the tag ${name} is out of place, or not supported`, this.token.offset);
    }
  }

  private branches(): Statement {
    const test = this.tuple(() => this.disjunction());
    const body = this.section('elif', 'else', 'endif');
    return {
      kind: 'if',
      test,
      body,
      otherwise: this.skips('{%', 'elif') ? [this.branches()] : this.otherwise('endif'),
    };
  }

  private loop(): Statement {
    const target = this.target();
    this.expect('in');
    const items = this.tuple(() => this.disjunction());
    const test = this.skips('if') ? this.expression() : undefined;
    const isRecursive = this.skips('recursive');
    const body = this.section('else', 'endfor');
    return { kind: 'for', target, items, test, isRecursive, body, otherwise: this.otherwise('endfor') };
  }

  /** A name, a namespace's attribute, or a tuple of them. */
  private target(): Expression {
    return this.tuple(() => {
      if (this.skips('(')) {
        const inner = this.target();
        this.expect(')');
        return inner;
      }
      const object: Expression = { kind: 'name', name: this.take('name') };
      return this.skips('.') ? { kind: 'attribute', object, name: this.take('name') } : object;
    });
  }

  private bindings(): [Expression, Expression][] {
    const bindings: [Expression, Expression][] = [];
    while (!this.sees('%}')) {
      if (bindings.length > 0) this.expect(',');
      const target = this.target();
      this.expect('=');
      bindings.push([target, this.expression()]);
    }
    return bindings;
  }

  private filters(): Step[] {
    const filters: Step[] = [];
    while (this.skips('|')) filters.push(this.filter());
    return filters;
  }

  private parameters(): Macro['parameters'] {
    this.expect('(');
    return this.listOf(')', () => ({
      name: this.take('name'),
      byDefault: this.skips('=') ? this.expression() : undefined,
    }));
  }

  private macro(name: string, parameters: Macro['parameters'], end: string): Macro {
    const start = this.position;
    const body = this.lastSection(end);
    const tokens = this.lexer.tokens.slice(start, this.position);
    const reads = (word: string): boolean => tokens.some(({ kind, text }) => kind === 'name' && text === word);
    return { name, parameters, takesMore: { varargs: reads('varargs'), kwargs: reads('kwargs') }, body };
  }
}
