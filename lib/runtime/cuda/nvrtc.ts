import { native } from '../addon.js';
import { openNvrtc } from './libraries.js';

/** As on the CPU, nothing is contracted into fused multiply-adds, so fusion changes no result. */
export function nvrtcOptions(architecture: number): string[] {
  return [`--gpu-architecture=sm_${architecture}`, '--std=c++17', '--fmad=false'];
}

/** It needs no driver. */
export function compileCubin(source: string, architecture: number): Uint8Array {
  openNvrtc();
  return native().addon.cuda.compile(source, nvrtcOptions(architecture), false);
}
