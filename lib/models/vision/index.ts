export type { ImageModule } from './architectures.js';
export type { ClassifyOptions, ImageClassifier, Prediction } from './classifier.js';
export type { RawImage } from './image.js';
export { loadImageClassifier } from './load.js';
