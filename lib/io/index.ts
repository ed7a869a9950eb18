export { loadSafetensors } from './safetensors/load.js';
export type { LoadSafetensorsOptions } from './safetensors/load.js';
