import type { YCodeCell } from '@jupyter/ydoc';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { computeChecksum } from '../src/mirror/checksum';
import { createNotebook, createRandom } from './factories';

test('the checksum of an empty notebook is 0', () => {
  expect(computeChecksum(createNotebook({}).ydoc)).toBe(0);
});

test('the checksum covers output counts and sources, in order', () => {
  const notebook = createNotebook({ a: 'print(1)', b: '' });
  (notebook.cells[0] as YCodeCell).setOutputs([{ output_type: 'display_data', data: {} }]);
  notebook.addCell({ cell_type: 'markdown', source: '# Title' });
  expect(computeChecksum(notebook.ydoc)).toBe(crc32('1:print(1)\x000:\x000:# Title\x00'));
});

test('the checksum equals the CRC-32 of zlib for random Unicode sources', () => {
  const random = createRandom(1);
  const characters = [...'ab \n\r\0é中😀'];
  for (let length = 0; length < 100; length++) {
    const source = Array.from({ length }, () => characters[random(characters.length)]).join('');
    expect(computeChecksum(createNotebook({ a: source }).ydoc)).toBe(crc32(`0:${source}\0`));
  }
});
