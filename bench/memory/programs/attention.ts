/** Usage: attention FORM LENGTH. Prints by how many bytes one attention, with its operands, raises the peak RSS. */
import { compile, randn, scaledDotProductAttention, type Tensor } from 'tracefuse';

const [heads, features] = [12, 64];

const builtIn = (query: Tensor, key: Tensor, value: Tensor): Tensor =>
  scaledDotProductAttention(query, key, value, { isCausal: true });
const writtenOut = (query: Tensor, key: Tensor, value: Tensor): Tensor =>
  query.matmul(key.transpose(2, 3)).div(Math.sqrt(features)).softmax(3).matmul(value);

const options = { background: false, fullgraph: true, dynamic: true };
const forms = { eager: builtIn, compiled: compile(builtIn, options), 'written out': compile(writtenOut, options) };

export type Form = keyof typeof forms;

function attend(form: Form, length: number): void {
  const operand = (): Tensor => randn([1, heads, length, features]);
  forms[form](operand(), operand(), operand()).select(2, -1).dataSync();
}

const [form, length] = process.argv.slice(2);
attend(form as Form, 48);
const before = process.resourceUsage().maxRSS;
attend(form as Form, Number(length));
console.log((process.resourceUsage().maxRSS - before) * 1024);
