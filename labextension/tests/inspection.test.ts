import { EditorState, type ChangeSpec } from '@codemirror/state';
import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, test, vi } from 'vitest';
import type { ApiClient } from '../src/api';
import { createBlameGutter, findBlameLabel, setBlameLabels } from '../src/inspection/blame-gutter';
import { buildBlameLabels, type BlameLine } from '../src/inspection/blame-model';
import { fetchTracePages, parseTurnLink } from '../src/inspection/trace-model';
import { decodeText, fetchVersion, MAX_VERSION_BYTES } from '../src/inspection/version-model';

function createApi(...responses: object[]) {
  const post = vi.fn<(endpoint: string, body: object) => unknown>(() =>
    Promise.resolve(responses.shift())
  );
  return { post, api: { post } as unknown as ApiClient };
}

describe('blame', () => {
  const trans = nullTranslator.load('jupyter_rewind');
  const lines = [
    { text: 'a', origin: 'turn', seq: 1, prompt: 'Load' },
    { text: 'b', origin: 'turn', seq: 2, prompt: 'Plot', ambiguous: true },
    { text: 'c', origin: 'user', seq: null }
  ] as BlameLine[];

  test('labels are built only for the source that was blamed', () => {
    const labels = buildBlameLabels(lines, 'a\nb\nc\n', trans);
    expect(labels?.map(({ text }) => text)).toEqual(['1 Load', '2? Plot', 'You']);
    expect(buildBlameLabels(lines, 'a\nb\ncc', trans)).toBeUndefined();
  });

  test.for<[string, ChangeSpec, (number | null | undefined)[]]>([
    ['typing in a line', { from: 3, insert: '!' }, [1, undefined, null]],
    ['adding lines', { from: 1, insert: '\nnew' }, [undefined, undefined, 2, null]],
    ['joining lines', { from: 1, to: 2 }, [undefined, null]]
  ])('after %s, only untouched lines have labels', ([, changes, expected]) => {
    const doc = 'a\nb\nc';
    const effects = setBlameLabels.of(buildBlameLabels(lines, doc, trans)!);
    const initial = EditorState.create({ doc, extensions: createBlameGutter(() => {}) });
    const { state } = initial.update({ effects }).state.update({ changes });
    const seqs = expected.map(
      (_, index) => findBlameLabel(state, state.doc.line(index + 1).to)?.seq
    );
    expect(seqs).toEqual(expected);
  });
});

describe('trace', () => {
  test('pages accumulate in seq order, in the scope of the first', async () => {
    const scope = { notebook: 'a.ipynb', thread: 'a.chat' };
    const { api, post } = createApi(
      { ...scope, points: [{ seq: 5 }], remaining_count: 1 },
      { ...scope, points: [{ seq: 2 }], remaining_count: 0 }
    );
    const pages = [];
    for await (const { points } of fetchTracePages(api, { expression: 'x' })) {
      pages.push(points.map(({ seq }) => seq));
    }
    expect(pages).toEqual([[5], [2, 5]]);
    expect(post.mock.lastCall?.[1]).toMatchObject({ ...scope, exclude: [5] });
  });

  test('only a fragment link names a turn', () => {
    const hrefs = ['#rewind-turn-12', '#rewind-turn-', 'page#rewind-turn-1', null];
    expect(hrefs.map(parseTurnLink)).toEqual([12, undefined, undefined, undefined]);
  });
});

describe('versions', () => {
  test('pages are joined', async () => {
    const { api, post } = createApi(
      { data: btoa('a\xff'), size: 3, next_cursor: 1 },
      { data: btoa('c'), size: 3, next_cursor: null }
    );
    expect([...(await fetchVersion(api, 'a.bin', 4))!]).toEqual([97, 255, 99]);
    expect(post.mock.lastCall?.[1]).toEqual({ rev: 4, path: 'a.bin', cursor: 1 });
  });

  test('a file above the limit is refused after one page', async () => {
    const { api } = createApi({ data: '', size: MAX_VERSION_BYTES + 1, next_cursor: 1 });
    expect(await fetchVersion(api, 'a.bin', 4)).toBeNull();
  });

  test.for<[string, number[], string | null]>([
    ['UTF-8 with a BOM', [0xef, 0xbb, 0xbf, 0xc3, 0xa9], 'é'],
    ['Latin-1', [0xe9], 'é'],
    ['UTF-16', [0xff, 0xfe, 0xe9, 0], 'é'],
    ['binary data', [1, 0, 2], null]
  ])('%s is decoded', ([, bytes, expected]) => {
    expect(decodeText(new Uint8Array(bytes))).toBe(expected);
  });
});
