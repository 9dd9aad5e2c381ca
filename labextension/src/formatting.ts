import type { TranslationBundle } from '@jupyterlab/translation';
import type { ApiError, Checkpoint, Result } from './api';
import { formatDiagnostic, isGroupedRunsNote } from './diagnostics';

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: 'numeric'
});

/** Format an ISO timestamp in the user's locale, without the date if it is today. */
export function formatTime(timestamp: string): string {
  const date = new Date(timestamp);
  const isToday = date.toDateString() === new Date().toDateString();
  return (isToday ? TIME_FORMAT : DATE_TIME_FORMAT).format(date);
}

/** Return a checkpoint's label, else its title. A prompt of only attachments has no title. */
export function formatTitle({ label, title }: Checkpoint, trans: TranslationBundle): string {
  return label || title || trans.__('No text');
}

/** Return the time, agent and notebook of a checkpoint. */
export function formatOrigin({ time, thread_title, notebook }: Checkpoint): string {
  return [formatTime(time), thread_title, notebook].filter(Boolean).join(' · ');
}

/** Return the status of a checkpoint or its turn, or undefined if it finished normally. */
export function formatStatus(checkpoint: Checkpoint, trans: TranslationBundle): string | undefined {
  if (checkpoint.failed || checkpoint.running) {
    return checkpoint.failed ? trans.__('not captured') : trans.__('running');
  }
  if (checkpoint.reverted) {
    return trans.__('reverted');
  }
  return {
    finished: undefined,
    unknown: undefined,
    stopped: trans.__('stopped'),
    failed: trans.__('failed'),
    loop: trans.__('cut off')
  }[checkpoint.outcome ?? 'finished'];
}

/** Return the path of a file, followed by the name of the cell or variable in it, if any. */
export function formatUnitName({ path, name }: { path: string; name: string }): string {
  return `${path} ${name}`.trim();
}

/** Return the translated one-sentence summary of a result. */
export function formatSummary(
  { headline, summary }: Pick<Result, 'headline' | 'summary'>,
  trans: TranslationBundle
): string {
  return formatDiagnostic(headline, summary, trans);
}

/** Return the text for a `BusyError`, whose own message names a command-line flag. */
export function formatBusyError({ diagnostic }: ApiError, trans: TranslationBundle): string {
  return isGroupedRunsNote(diagnostic)
    ? trans.__('Several runs go back together, so nothing was changed yet.')
    : trans.__('A cell or an agent is still running, so nothing was changed.');
}
