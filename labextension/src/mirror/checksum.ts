import type * as Y from 'yjs';

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) {
    crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  }
  return crc;
});

/** Return the CRC-32 of each cell's output count and source, as `compute_checksum` in Python. */
export function computeChecksum(doc: Y.Doc): number {
  const lines = doc.getArray<Y.Map<unknown>>('cells').map(cell => {
    const outputs = cell.get('outputs') as Y.Array<unknown> | undefined;
    return `${outputs?.length ?? 0}:${(cell.get('source') as Y.Text).toJSON()}\0`;
  });
  const bytes = new TextEncoder().encode(lines.join(''));
  let crc = -1;
  for (let index = 0; index < bytes.length; index++) {
    crc = CRC_TABLE[(crc ^ bytes[index]) & 0xff] ^ (crc >>> 8);
  }
  return ~crc >>> 0;
}
