export { loadSafetensors } from './safetensors/load.js';
export type { LoadSafetensorsOptions } from './safetensors/load.js';
export { saveSafetensors } from './safetensors/save.js';
export type { SaveSafetensorsOptions } from './safetensors/save.js';
