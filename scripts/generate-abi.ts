// Writes the C++ side of lib/program/abi.ts. The files are committed, since the addon is built with no TypeScript.
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { constants, cores, enums, pointwiseKernels, pointwiseSignature, tunedKernels } from '../lib/program/abi.js';
import type { EnumName, ParameterKind, Signature } from '../lib/program/abi.js';
import { bytesPerElement, dtypes } from '../lib/support/dtype.js';

const banner = '// Generated from lib/program/abi.ts by `npm run abi`. Do not edit.\n// clang-format off';

/** A member's type, and the method of `ArgumentReader` that gives its value. */
type Spelling = readonly [type: string, read: string];

const spellings: Record<Exclude<ParameterKind, EnumName>, Spelling> = {
  operand: ['const Operand&', 'operand()'],
  'operand?': ['const Operand*', 'optionalOperand()'],
  'operand[]': ['List<Operand>', 'operands()'],
  size: ['i64', 'size()'],
  'size[]': ['List<i64>', 'sizes()'],
  'size[2]': ['List<i64>', 'sizes(2)'],
  scalar: ['double', 'scalar()'],
  'scalar[]': ['List<double>', 'scalars()'],
  flag: ['bool', 'flag()'],
};

const spell = (kind: ParameterKind): Spelling =>
  kind in enums ? [kind, `choice<${kind}>()`] : spellings[kind as keyof typeof spellings];

const capitalised = (name: string): string => name[0].toUpperCase() + name.slice(1);
const lines = <T>(table: Readonly<Record<string, T>>, print: (name: string, row: T) => string): string =>
  Object.entries(table)
    .map(([name, row]) => print(name, row))
    .join('\n');

interface Struct {
  /** Less its `Arguments`. */
  readonly name: string;
  readonly base?: string;
  readonly members: readonly (readonly [name: string, kind: ParameterKind])[];
}

/** A kernel that has a core's name extends that core's struct. */
function kernelStruct(kernel: string, signature: Signature): Struct {
  const [name, members] = [capitalised(kernel), Object.entries(signature)];
  if (!(kernel in cores)) return { name, members };
  return { name, base: `${name}Core`, members: members.slice(Object.keys(cores[kernel as keyof typeof cores]).length) };
}

const structs: readonly Struct[] = [
  { name: 'Pointwise', members: Object.entries(pointwiseSignature) },
  ...Object.entries<Signature>(cores).map(([core, signature]) => ({
    name: `${capitalised(core)}Core`,
    members: Object.entries(signature),
  })),
  ...Object.entries<Signature>(tunedKernels).map(([kernel, signature]) => kernelStruct(kernel, signature)),
];

const structOfKernel = Object.fromEntries([
  ...Object.keys(pointwiseKernels).map((kernel) => [kernel, 'Pointwise'] as const),
  ...Object.keys(tunedKernels).map((kernel) => [kernel, capitalised(kernel)] as const),
]);

function printEnum(name: string, choices: readonly string[]): string {
  const members = [...choices, 'count'].map((choice) => `  ${choice === 'bool' ? 'boolean' : choice},\n`);
  return `enum class ${name} {\n${members.join('')}};\n`;
}

function printStruct({ name, base, members }: Struct): string {
  const body = members.map(([member, kind]) => `  ${spell(kind)[0]} ${member};\n`).join('');
  return `struct ${name}Arguments${base ? ` : ${base}Arguments` : ''} {\n${body}};\n`;
}

/** C++ evaluates a list in braces from left to right. */
function printReader({ name, base, members }: Struct): string {
  const values = [...(base ? [`read${base}(in)`] : []), ...members.map(([, kind]) => `in.${spell(kind)[1]}`)];
  return `${name}Arguments read${name}(ArgumentReader& in) {\n  return {${values.join(', ')}};\n}\n`;
}

const constantsHeader = `${banner}
// The runtime, the CPU's kernels and the GPU's all include this.
#pragma once

namespace tf {

${lines<readonly string[]>(enums, printEnum)}
${lines(constants, (name, value) => `constexpr int ${name} = ${value};`)}

#if !defined(__CUDACC__)
constexpr __INT64_TYPE__ elementBytes[] = {${dtypes.map((dtype) => bytesPerElement[dtype]).join(', ')}};
#endif

}  // namespace tf
`;

const kernelsHeader = `${banner}
// The prebuilt kernels and the cores, with their arguments.
#pragma once

#include "arguments.h"

// name, the number of inputs, the dtypes that it takes, how it is called
#define TF_POINTWISE_KERNELS(X) \\
${lines(pointwiseKernels, (name, row) => `  X(${name}, ${row.operands ?? 1}, ${capitalised(row.takes)}, ${row.checked ? 'checked' : 'plain'}) \\`)}

namespace tf::TF_ISA {

${structs.map(printStruct).join('\n')}
namespace core {
${lines(cores, (core) => `void ${core}(const Call&, const ${capitalised(core)}CoreArguments&, Epilogue);`)}
}  // namespace core

namespace kernel {
${lines(structOfKernel, (kernel, struct) => `void ${kernel}(const Call&, const ${struct}Arguments&);`)}
}  // namespace kernel

}  // namespace tf::TF_ISA
`;

const kernelSet = `${banner}
#include "kernels.h"
#include "tile.h"

namespace tf::TF_ISA {
namespace {

${structs.map(printReader).join('\n')}
void runCore(const Call& call, Core which, Epilogue epilogue) {
${lines(cores, (core) => `  if (which == Core::${core}) return enterCore<read${capitalised(core)}Core, core::${core}>(call, epilogue);`)}
}

constexpr NamedKernel namedKernels[] = {
${lines(structOfKernel, (kernel, struct) => `  {"${kernel}", enterKernel<read${struct}, kernel::${kernel}>},`)}
};

}  // namespace

// Constant data, so that no code of this instruction set runs before the CPU is known to have it.
extern constexpr KernelSet kernelSet = {namedKernels, ${Object.keys(structOfKernel).length}, runCore, panelWidth<float>};

}  // namespace tf::TF_ISA
`;

/** By their paths in the repository. */
export const generatedFiles: Readonly<Record<string, string>> = {
  'native/kernels/constants.h': constantsHeader,
  'native/prebuilt/kernels.h': kernelsHeader,
  'native/prebuilt/kernel_set.cc': kernelSet,
};

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [path, text] of Object.entries(generatedFiles))
    writeFileSync(new URL(`../${path}`, import.meta.url), text);
