// How a kernel's points are dealt out to threads. A cell is one position of the outer and inner loops, with its lanes.
// A team of threads shares each cell's reduced loop. Any choice is right for any size, so only a split has a guard.
import { product } from '../ir/size.js';
import { assumeLess, hintOf } from '../ir/symbols.js';
import type { Domain } from '../loops/domain.js';
import { vectorAxisOf } from '../loops/loops.js';

export interface Teams {
  /** In each block. */
  readonly threads: number;
  readonly members: number;
  /** How many threads lie between two members of a team. They work on neighbouring cells. */
  readonly stride: number;
  /** How many blocks share a reduction. They hand their totals to the next launch. */
  readonly parts: number;
}

export interface CudaOptions {
  readonly multiprocessors: number;
  /** The kernel is to serve other sizes too: numbers become parameters, and there are few forms to choose from. */
  readonly general: boolean;
}

const warp = 32;
const maxThreads = 512;

/** Enough to keep a multiprocessor's loads in flight. */
const threadsPerMultiprocessor = 1024;

/** Elements for each thread. With more, a GPU that has idle threads gains more than another launch costs. */
const splitFrom = 64;
const maxParts = 1024;

/** A later call may have far more cells. Their parts' totals would then fill the GPU, and outgrow a 32-bit index. */
const maxTotals = 2 ** 22;

function powerOfTwo(atLeast: number, low: number, high: number): number {
  return Math.min(Math.max(2 ** Math.ceil(Math.log2(atLeast)), low), high);
}

/** Neighbouring threads read neighbouring elements of a row. A single warp needs no barrier, so it is preferred. */
function rowTeams(length: number, lanes: number, plentiful: boolean, general: boolean): Omit<Teams, 'parts'> {
  const vectors = length / lanes;
  const best =
    vectors <= warp ? powerOfTwo(vectors, 1, warp) : powerOfTwo(length / (plentiful ? 32 : 8), warp, maxThreads);
  const members = general ? ([4, warp].find((size) => best <= 2 * size) ?? 256) : best;
  return { threads: Math.max(members, 128), members, stride: 1 };
}

/** Neighbouring threads take neighbouring columns. Long sums are shared in any case, which keeps them accurate. */
function columnTeams(length: number, cells: number, wanted: number, general: boolean): Omit<Teams, 'parts'> {
  const stride = general ? warp : powerOfTwo(cells, 1, warp);
  const best = powerOfTwo(Math.min(Math.max(wanted / cells, length / 256), length / 8), 1, maxThreads / stride);
  const members = general && best > 1 ? 8 : best;
  return members === 1
    ? { threads: 256, members, stride: 1 }
    : { threads: Math.max(members * stride, 128), members, stride };
}

export function teamsFor(domain: Domain, lanes: number, reduces: boolean, options: CudaOptions): Teams {
  const { multiprocessors, general } = options;
  const wanted = multiprocessors * threadsPerMultiprocessor;
  const alongRows = vectorAxisOf(domain) === 'reduced';
  const length = hintOf(domain.reduced);
  const cells = Math.ceil((hintOf(domain.outer) * hintOf(domain.inner)) / (alongRows ? 1 : lanes));
  // A length that changes may be far longer in a later call.
  const expected = typeof domain.reduced === 'number' ? length : Math.max(length, warp * lanes);
  const teams = alongRows
    ? rowTeams(expected, lanes, cells * warp >= wanted / 4, general)
    : columnTeams(expected, cells, wanted, general);
  const each = length / teams.members;
  const parts = Math.floor(Math.min(wanted / (cells * teams.members), each / 16, maxParts));
  const splits = reduces && each >= splitFrom && parts > 1;
  return { ...teams, parts: splits && assumeLess(product([domain.outer, domain.inner, parts]), maxTotals) ? parts : 1 };
}
