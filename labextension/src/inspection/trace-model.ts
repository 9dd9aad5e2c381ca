import type { ApiClient, RequestBody, ResponseBody } from '../api';

export type Trace = ResponseBody<'trace'>;

/** How long the server works before it returns the values so far. */
const PAGE_SECONDS = 1;

/** Yield the trace, with the points so far in seq order, after each page. */
export async function* fetchTracePages(
  api: Pick<ApiClient, 'post'>,
  request: RequestBody<'trace'>
): AsyncGenerator<Trace> {
  let points: Trace['points'] = [];
  for (let scope = {}; ;) {
    const exclude = points.map(({ seq }) => seq);
    const page = await api.post('trace', {
      ...request,
      ...scope,
      exclude,
      page_seconds: PAGE_SECONDS
    });
    points = [...points, ...page.points].sort((a, b) => a.seq - b.seq);
    yield { ...page, points };
    if (page.remaining_count === 0) {
      return;
    }
    // The defaults could change between two pages.
    scope = { notebook: page.notebook, thread: page.thread };
  }
}

/** Return the seq that a `#rewind-turn-SEQ` link names, or undefined for any other `href`. */
export function parseTurnLink(href: string | null | undefined): number | undefined {
  const digits = href?.match(/^#rewind-turn-(\d+)$/)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
