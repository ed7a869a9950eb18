// Conjugate gradients with Jacobi's preconditioner, for a positive definite matrix.
import { cond, nn, tensor, whileLoop, zerosLike } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

function solve(matrix: Tensor, target: Tensor) {
  const [diagonal, length] = [matrix.diagonal(), target.vectorNorm()];
  const first = target.div(diagonal);
  const [rounds, , solution] = whileLoop(
    (round, residual) =>
      residual
        .vectorNorm()
        .div(length)
        .gt(1e-3)
        .logicalAnd(round.lt(target.size(0))),
    (round, residual, x, direction, product) => {
      const image = matrix.matmul(direction);
      const step = product.div(direction.dot(image));
      const left = residual.sub(step.mul(image));
      const scaled = left.div(diagonal);
      const next = left.dot(scaled);
      return [round.add(1), left, x.add(step.mul(direction)), scaled.add(next.div(product).mul(direction)), next];
    },
    [tensor(0n), target, zerosLike(target), first, target.dot(first)],
  );
  return [solution, rounds];
}

export class Solver extends nn.Module {
  forward(matrix: Tensor, target: Tensor) {
    return cond(target.any(), solve, () => [zerosLike(target), tensor(0n)], [matrix, target]);
  }
}
