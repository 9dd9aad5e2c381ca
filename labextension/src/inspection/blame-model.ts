import type { TranslationBundle } from '@jupyterlab/translation';
import type { ResponseBody } from '../api';
import { formatTime } from '../formatting';
import { findCheckpoint, type IHistory } from '../history';

export type BlameLine = ResponseBody<'blame'>[number];

/** The gutter text of one line. */
export interface IBlameLabel {
  /** The turn that last changed the line, if a turn did. */
  seq: number | null;
  text: string;
  tooltip: string;
}

/** Return a label for each of `lines`, or undefined if they are not the lines of `source`. */
export function buildBlameLabels(
  lines: BlameLine[],
  source: string,
  trans: TranslationBundle,
  history?: IHistory
): IBlameLabel[] | undefined {
  const blamedSource = lines.map(({ text }) => text).join('\n');
  const isCurrent = source === blamedSource || source === `${blamedSource}\n`;
  return isCurrent ? lines.map(line => buildLabel(line, trans, history)) : undefined;
}

function buildLabel(
  { origin, seq, prompt, time, thread, ambiguous }: BlameLine,
  trans: TranslationBundle,
  history?: IHistory
): IBlameLabel {
  const turn = seq === null ? undefined : findCheckpoint(history, seq);
  const text = {
    turn: `${seq}${ambiguous ? '?' : ''} ${turn?.title ?? prompt}`,
    user: trans.__('You'),
    initial: trans.__('Before the history'),
    unknown: trans.__('Unknown turn')
  }[origin];
  const details = [time && formatTime(time), turn?.thread_title ?? thread]
    .filter(Boolean)
    .join(' · ');
  const doubt = ambiguous && trans.__('You may have made this change during the turn.');
  return { seq, text, tooltip: [text, details, doubt].filter(Boolean).join('\n') };
}
