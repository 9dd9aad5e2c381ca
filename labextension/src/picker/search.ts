import type { TranslationBundle } from '@jupyterlab/translation';
import type { Checkpoint } from '../api';
import { formatTitle } from '../formatting';
import { buildFlatRows, type ICheckpointRow } from './rows';

/** How much of an excerpt stays before the match, so that a narrow row shows the match. */
const MAX_LEAD_LENGTH = 14;
const MIN_KEYWORD_LENGTH = 3;

/** What a search found in a checkpoint. Enter prefers the row with the lowest `rank`. */
export interface IMatch {
  /** The field and its text, unless the match is at the start of the row's title. */
  text?: string;
  rank: number;
}

/** Return a row for each checkpoint that has `query` in a listed field, or in `contentMatches`. */
export function buildSearchRows(
  checkpoints: Checkpoint[],
  contentMatches: Checkpoint[],
  query: string,
  trans: TranslationBundle
): ICheckpointRow[] {
  const contents = new Map(contentMatches.map(({ seq, match }) => [seq, match]));
  return buildFlatRows(checkpoints).flatMap(row => {
    const match = findMatch(row.checkpoint, contents.get(row.checkpoint.seq), query, trans);
    return match ? { ...row, match } : [];
  });
}

/** Return the rows with the best kind of match: a number, else a prompt or label, else any. */
export function filterBestMatches(rows: ICheckpointRow[]): ICheckpointRow[] {
  const bestRank = rows.reduce((rank, { match }) => Math.min(rank, match!.rank), Infinity);
  return rows.filter(({ match }) => match!.rank === bestRank);
}

/** Return `text` as the parts before, of and after the first match of `query`, if it has one. */
export function splitAtMatch(text: string, query: string): [string, string, string] | undefined {
  const match = query && new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i').exec(text);
  return match
    ? [text.slice(0, match.index), match[0], text.slice(match.index + match[0].length)]
    : undefined;
}

/** `content` is the server's match, which is null for a user who may not read file contents. */
function findMatch(
  checkpoint: Checkpoint,
  content: Checkpoint['match'] | undefined,
  query: string,
  trans: TranslationBundle
): IMatch | undefined {
  const { seq, kind, pinned, title, prompt, notebook, thread_title } = checkpoint;
  if (query.replace(/^#/, '') === String(seq)) {
    return { text: trans.__('Number: %1', seq), rank: 0 };
  }
  const shownTitle = formatTitle(checkpoint, trans);
  if (splitAtMatch(shownTitle, query)) {
    const excerpt = shortenLead(shownTitle, query);
    return { text: excerpt === shownTitle ? undefined : excerpt, rank: 1 };
  }
  const pinNames = [trans.__('pinned'), trans.__('pins')];
  const namesPins = pinNames.some(name => name.toLowerCase().startsWith(query.toLowerCase()));
  if (pinned && namesPins && query.length >= MIN_KEYWORD_LENGTH) {
    return { text: trans.__('Pinned'), rank: 1 };
  }
  // The stored sentence of a checkpoint with no prompt is never shown.
  if (content && (content.field !== 'prompt' || title === prompt)) {
    const excerpt = shortenLead(content.excerpt, query);
    return {
      label: { text: trans.__('Label: %1', excerpt), rank: 1 },
      prompt: { text: trans.__('Prompt: %1', excerpt), rank: 1 },
      changes: { text: trans.__('Change: %1', excerpt), rank: 2 },
      reply: { text: trans.__('Reply: %1', excerpt), rank: 2 },
      output: { text: trans.__('Output: %1', excerpt), rank: 2 }
    }[content.field];
  }
  if (kind !== 'step' && splitAtMatch(thread_title, query)) {
    return { text: trans.__('Thread: %1', shortenLead(thread_title, query)), rank: 2 };
  }
  if (kind !== 'step' && notebook && splitAtMatch(notebook, query)) {
    return { text: trans.__('Notebook: %1', shortenLead(notebook, query)), rank: 2 };
  }
  return content === null ? { rank: 2 } : undefined;
}

function shortenLead(text: string, query: string): string {
  const leadLength = splitAtMatch(text, query)?.[0].length ?? 0;
  return leadLength > 2 * MAX_LEAD_LENGTH ? `…${text.slice(leadLength - MAX_LEAD_LENGTH)}` : text;
}
