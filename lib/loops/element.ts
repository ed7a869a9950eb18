// A pointwise function of single elements, as the value that it has at one point of another kernel's loops.
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { freshPlace } from '../program/place.js';
import type { Place } from '../program/place.js';
import { Body } from './body.js';
import { plainLoops } from './loops.js';
import { loopPosition } from './position.js';
import { valuesUnder } from './value.js';
import type { Value } from './value.js';

export interface Parameter<Name> {
  readonly name: Name;
  /** It changes along the inner loop. */
  readonly varies: boolean;
}

export interface ElementFunction<Name> {
  readonly result: Value;
  /** The loads that stand for the parameters that it uses. Whoever computes the result supplies them. */
  readonly parameters: ReadonlyMap<Value, Name>;
}

/** The graph's inputs are the parameters, and then tensors in the `captured` places. Its output has no dimensions. */
export function lowerElement<Name>(
  { inputs, outputs: [output] }: Graph,
  parameters: readonly Parameter<Name>[],
  captured: readonly Place[],
): ElementFunction<Name> {
  const standIns = parameters.map(({ varies }, at) => ({
    ...freshPlace(inputs[at]),
    offset: varies ? loopPosition('inner', 2) : 0,
  }));
  const places = new Map<Node, Place>([...standIns, ...captured].map((place, at) => [inputs[at], place]));
  const body = new Body(plainLoops({ outer: 1, reduced: 1, inner: 1 }), { ownPlace: (node) => places.get(node) });
  if (!body.add({ node: output, target: freshPlace(output), copies: true }))
    throw new Error('a function of elements gives more than one');
  const result = body.stores[0].value;
  const used = valuesUnder([result]).flatMap((value) => {
    const at = standIns.findIndex(({ allocation }) => value.kind === 'load' && value.allocation === allocation);
    return at < 0 ? [] : [[value, parameters[at].name] as const];
  });
  return { result, parameters: new Map(used) };
}
