// Recognises the places of a hub's cache in a path with no links.

const inRepository =
  /^(?<cache>.*)\/(?<repository>(?:models|datasets|spaces)--[^/]+)\/(?<rest>blobs\/[^/]+$|snapshots\/)/s;

/** Since version 2.8, huggingface_hub keeps large files here, and links each repository's blobs to them. */
const inSharedStore = /^(?<cache>.*)\/blobs\/([0-9a-f]{2})\/\2[0-9a-f]{62}$/s;

export interface CachePlace {
  readonly cache: string;
  /** Undefined in the store that all repositories share. */
  readonly repository: string | undefined;
  readonly isBlob: boolean;
}

export function placeInCache(path: string): CachePlace | undefined {
  const found = (inRepository.exec(path) ?? inSharedStore.exec(path))?.groups;
  return found && { cache: found.cache, repository: found.repository, isBlob: found.rest !== 'snapshots/' };
}
