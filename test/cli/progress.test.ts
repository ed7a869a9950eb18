import assert from 'node:assert/strict';
import { progressDisplay } from '../../lib/cli/progress.js';

function shown(isTTY: boolean, lastPercent: number): string {
  let text = '';
  const display = progressDisplay({ isTTY, write: (part) => (text += part) });
  display.update({ file: 'config.json', loaded: 600, total: 600 });
  for (let percent = 0; percent <= lastPercent; percent++)
    display.update({ file: 'w', loaded: percent * 8e4, total: 8e6 });
  display.close();
  return text;
}

describe('download progress', () => {
  it('gives a log a line for each quarter of a large file', () => {
    assert.equal(shown(false, 100), [0, 2, 4, 6, 8].map((done) => `Downloading w: ${done}.0 of 8.0 MB\n`).join(''));
  });

  it("rewrites a terminal's line, and ends it even when the download does not finish", () => {
    assert.match(shown(true, 100), /^[^\n]+Downloading w: 8.0 of 8.0 MB\n$/);
    assert.match(shown(true, 50), /^[^\n]+Downloading w: 4.0 of 8.0 MB\n$/);
  });
});
