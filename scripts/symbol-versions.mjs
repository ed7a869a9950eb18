/** What Node 20 itself needs. docs/installing.md promises it. */
const floors = { GLIBC: '2.28', GLIBCXX: '3.4.25', CXXABI: '1.3.11' };

/** The symbols in the output of `objdump -T` that an older system lacks. */
export function symbolsTooNew(table) {
  return [...table.matchAll(/\b(GLIBC|GLIBCXX|CXXABI)_([\d.]+)\)? +(\S+)/g)]
    .filter(([, library, version]) => version.localeCompare(floors[library], 'en', { numeric: true }) > 0)
    .map(([, library, version, name]) => `${name}@${library}_${version}`);
}
