import { readChatTemplate } from '../../io/chat/read.js';
import type { HubOptions } from '../../io/hub/snapshot.js';
import { hubOptionNames, withModelFiles } from '../../io/model-files.js';
import { expectTokenizer, readTokenizer } from '../../io/tokenizer/read.js';
import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import { messageOf } from '../../support/describe.js';
import { checkOptions } from '../../tensor/arguments.js';
import { readTokenizerChanges } from './transformer-step.js';

export async function load(nameOrFolder: string, options?: HubOptions): Promise<Tokenizer> {
  const op = 'loadTokenizer';
  const checked = checkOptions(op, options, hubOptionNames);
  const probe = ['tokenizer.json', 'vocab.txt', 'vocab.json'];
  expectTokenizer();
  return await withModelFiles(op, { nameOrFolder, probe }, checked, async (files) => {
    // A template that cannot be had fails only the calls that need it.
    const chat = await readChatTemplate(files).catch(messageOf);
    checked.signal?.throwIfAborted();
    return await readTokenizer(files, Infinity, await readTokenizerChanges(files), { chat });
  });
}
