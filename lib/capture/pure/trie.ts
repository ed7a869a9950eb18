// A map from lists of values, which needs no string for a key. It holds the objects among them weakly.
import { getOrAdd } from '../../support/collections.js';

const isObject = (token: unknown): token is object =>
  typeof token === 'function' || (typeof token === 'object' && token !== null);

const noToken = Symbol('no token');

export class Trie<Value> {
  value: Value | undefined = undefined;
  /** Most nodes have one child, which needs no map. */
  private firstToken: unknown = noToken;
  private firstChild: Trie<Value> | undefined = undefined;
  private children: Map<unknown, Trie<Value>> | undefined = undefined;
  private byObject: WeakMap<object, Trie<Value>> | undefined = undefined;

  find(tokens: readonly unknown[]): Trie<Value> | undefined {
    // oxlint-disable-next-line typescript/no-this-alias -- the walk starts here
    let node: Trie<Value> | undefined = this;
    for (let at = 0; at < tokens.length && node !== undefined; at++) {
      const token = tokens[at];
      if (token === node.firstToken) node = node.firstChild;
      else node = isObject(token) ? node.byObject?.get(token) : node.children?.get(token);
    }
    return node;
  }

  /** Makes the nodes on the way. */
  reach(tokens: readonly unknown[]): Trie<Value> {
    return tokens.reduce<Trie<Value>>((node, token) => node.childFor(token), this);
  }

  childFor(token: unknown): Trie<Value> {
    const make = (): Trie<Value> => new Trie();
    if (isObject(token)) return getOrAdd((this.byObject ??= new WeakMap()), token, make);
    if (this.firstToken === noToken && !Number.isNaN(token)) this.firstToken = token;
    if (token === this.firstToken) return (this.firstChild ??= make());
    return getOrAdd((this.children ??= new Map()), token, make);
  }
}
