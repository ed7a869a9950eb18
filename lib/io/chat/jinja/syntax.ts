// A parsed template.
import type { Value } from './values.js';

export interface Argument {
  /** A keyword, or `*` or `**` for a value that is spread. */
  readonly name: string | undefined;
  readonly value: Expression;
}

/** A filter or a test, without the value that it is given first. */
export interface Step {
  readonly name: string;
  readonly args: readonly Argument[];
}

export interface Call {
  readonly kind: 'call';
  readonly callee: Expression;
  readonly args: readonly Argument[];
}

export type Expression =
  | { kind: 'literal'; value: Value }
  | { kind: 'name'; name: string }
  | { kind: 'list' | 'tuple'; items: Expression[] }
  | { kind: 'dict'; entries: [Expression, Expression][] }
  | { kind: 'attribute'; object: Expression; name: string }
  | { kind: 'item'; object: Expression; key: Expression }
  | { kind: 'slice'; object: Expression; bounds: (Expression | undefined)[] }
  | { kind: 'filter' | 'test'; operand: Expression; step: Step }
  | { kind: 'not' | 'negative' | 'positive'; operand: Expression }
  | { kind: 'binary'; operator: string; left: Expression; right: Expression }
  | { kind: 'compare'; first: Expression; rest: [operator: string, operand: Expression][] }
  | { kind: 'conditional'; test: Expression; ifTrue: Expression; ifFalse: Expression | undefined }
  | Call;

export interface Macro {
  readonly name: string;
  readonly parameters: readonly { name: string; byDefault: Expression | undefined }[];
  /** Whether the body reads `varargs` and `kwargs`, without which further arguments are errors. */
  readonly takesMore: { varargs: boolean; kwargs: boolean };
  readonly body: Statement[];
}

export interface Loop {
  readonly kind: 'for';
  readonly target: Expression;
  readonly items: Expression;
  readonly test: Expression | undefined;
  readonly isRecursive: boolean;
  readonly body: Statement[];
  readonly otherwise: Statement[];
}

export type Statement =
  | { kind: 'output'; value: Expression }
  | { kind: 'if'; test: Expression; body: Statement[]; otherwise: Statement[] }
  | { kind: 'set'; target: Expression; value: Expression }
  /** The body's text goes through the filters, and then to `target` or else the output. */
  | { kind: 'capture'; target: Expression | undefined; filters: Step[]; body: Statement[] }
  | { kind: 'with'; bindings: [target: Expression, value: Expression][]; body: Statement[] }
  | { kind: 'macro'; macro: Macro }
  | { kind: 'callBlock'; call: Call; caller: Macro }
  | { kind: 'break' | 'continue' }
  | Loop;
