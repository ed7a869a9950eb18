import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeOnStandIns } from './support.js';

const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8');

/** The compiler's objections to these declarations. */
function objectionsTo(declarations: string) {
  const headers = process.env.STANDIN_HEADERS ?? '';
  const asked = Number(/driverVersion = (\d+)/.exec(declarations)?.[1]);
  // For a version, the driver gives the newest form of a function that is no newer.
  const versioned = [...readFileSync(join(headers, 'cudaTypedefs.h'), 'utf8').matchAll(/\*PFN_(\w+)_v(\d+)\)/g)]
    .map(([, name, version]) => [name, Number(version)] as const)
    .filter(([, version]) => version <= asked)
    .toSorted(([, first], [, second]) => first - second);
  const types = [...new Map(versioned)].map(([name, version]) => `#define VERSIONED_${name} PFN_${name}_v${version}\n`);
  const source = [declarations.replace('#pragma once', ''), ...types, read('declarations.cc')].join('');
  const flags = ['-std=c++17', '-fsyntax-only', '-isystem', headers, '-isystem', join(headers, 'cccl')];
  const { status, stderr } = spawnSync('g++', [...flags, '-xc++', '-'], { input: source, encoding: 'utf8' });
  return status === 0 ? '' : `g++ failed: ${stderr}`;
}

describeOnStandIns("the addon's declarations of CUDA", () => {
  const declarations = read('../../native/cuda/api.h');

  it("have the signatures, constants and structs of NVIDIA's headers", () => {
    assert.equal(objectionsTo(declarations), '');
    const structs = [...declarations.matchAll(/^struct (\w+) \{\n(?! +TF_)/gm)].map(([, name]) => name);
    assert.ok(structs.length > 0);
    for (const name of structs) assert.ok(read('declarations.cc').includes(`TYPE(${name},`), name);
  });

  it('would be refused with a mistake of any kind', () => {
    const objections = objectionsTo(
      declarations
        .replace('CUBLASLT_EPILOGUE_BIAS, 4', 'CUBLASLT_EPILOGUE_BIAS, 2')
        .replace('cuDeviceTotalMem, Status, size_t*', 'cuDeviceTotalMem, Status, unsigned*')
        .replace('cuEventRecord, Status, Event, Stream', 'cuEventRecord, Status, Stream, Event')
        .replace('nvrtcGetCUBIN, Status, Program, char*', 'nvrtcGetCUBIN, Status, Program')
        .replace('Status state;\n  float wavesCount;', 'float wavesCount;\n  Status state;'),
    );
    for (const name of ['epilogueBias', 'cuDeviceTotalMem', 'cuEventRecord', 'nvrtcGetCUBIN', 'wavesCount']) {
      assert.ok(objections.includes(`static assertion failed: ${name}`), name);
    }
  });
});
