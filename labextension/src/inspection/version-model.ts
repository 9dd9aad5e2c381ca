import type { ApiClient } from '../api';

/** The whole file is held in the page's memory. */
export const MAX_VERSION_BYTES = 64 << 20;

/** SVG is left out, because it can hold scripts. It is shown as text. */
const IMAGE_SUFFIX = /\.(png|jpe?g|gif|webp|bmp)$/i;

/** Fetch the bytes of `path` at checkpoint `seq`. Resolves to null above `MAX_VERSION_BYTES`. */
export async function fetchVersion(api: Pick<ApiClient, 'post'>, path: string, seq: number) {
  let page = await api.post('cat', { rev: seq, path });
  if (page.size > MAX_VERSION_BYTES) {
    return null;
  }
  const bytes = new Uint8Array(page.size);
  for (let offset = 0; ;) {
    const data = atob(page.data);
    for (let index = 0; index < data.length; index++) {
      bytes[offset++] = data.charCodeAt(index);
    }
    if (page.next_cursor === null) {
      return bytes;
    }
    page = await api.post('cat', { rev: seq, path, cursor: page.next_cursor });
  }
}

/** Return whether a browser can show `path` in an `img` element. */
export function isImagePath(path: string): boolean {
  return IMAGE_SUFFIX.test(path);
}

/** Decode UTF-16 that has a BOM, UTF-8, or else Windows-1252. Return null for binary data. */
export function decodeText(bytes: Uint8Array): string | null {
  const utf16 = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.subarray(0, 2).join()];
  if (!utf16 && bytes.includes(0)) {
    return null;
  }
  try {
    return new TextDecoder(utf16 ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder(utf16 ?? 'windows-1252').decode(bytes);
  }
}
