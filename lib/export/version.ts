/**
 * Of the graph in an exported file, as docs/exporting.md describes it. A new op needs no new version. Any other change
 * does, and the reader goes on taking the earlier ones: test/export/sample.test.ts opens a file of each.
 */
export const formatVersion = 1;
