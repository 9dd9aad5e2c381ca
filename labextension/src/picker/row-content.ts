import type { TranslationBundle } from '@jupyterlab/translation';
import type { Run } from '../api';
import { formatStatus, formatTime, formatTitle } from '../formatting';
import type { ICheckpointRow, IRow } from './rows';

/** The text of a row. */
export interface IRowContent {
  title: string;
  status?: string;
  /** The parts of the second line. */
  details: string[];
  /** The lines of the tooltip, which are also the accessible name. */
  description: string[];
  isActive: boolean;
}

/** Return the text of `row`, which names its thread unless that is `thread`. */
export function describeRow(
  row: IRow,
  thread: string | null,
  trans: TranslationBundle
): IRowContent {
  return row.checkpoint ? describeCheckpoint(row, thread, trans) : describeRuns(row.runs, trans);
}

function describeCheckpoint(
  { checkpoint, match }: ICheckpointRow,
  thread: string | null,
  trans: TranslationBundle
): IRowContent {
  const status = formatStatus(checkpoint, trans);
  const details = dropEmpty(
    match?.text,
    formatTime(checkpoint.time),
    checkpoint.kind_title !== 'turn' && trans.__(checkpoint.kind_title),
    (checkpoint.thread !== thread || checkpoint.kind === 'auto') && checkpoint.thread_title,
    checkpoint.notebook?.split('/').at(-1),
    checkpoint.changed
  );
  const description = dropEmpty(
    checkpoint.label,
    checkpoint.title,
    ...details,
    status,
    checkpoint.failed,
    !checkpoint.active && trans.__('abandoned'),
    checkpoint.pinned && trans.__('pinned')
  );
  return {
    title: formatTitle(checkpoint, trans),
    status,
    details,
    description,
    isActive: checkpoint.active
  };
}

function describeRuns(runs: Run[], trans: TranslationBundle): IRowContent {
  const { time, notebook, changed } = runs.at(-1)!;
  const titles = runs.flatMap(run => run.titles);
  const isActive = runs.some(run => run.active);
  const title = titles.length === 1 ? titles[0] : trans.__('%1 cell runs', titles.length);
  const status = isActive ? undefined : trans.__('undone');
  const details = dropEmpty(
    formatTime(time),
    titles.length === 1 && trans.__('run'),
    runs.length === 1 && changed,
    notebook
  );
  const sharedTitles = runs.length === 1 && titles.length > 1 ? titles : [];
  return {
    title,
    status,
    details,
    description: dropEmpty(title, ...sharedTitles, ...details, status),
    isActive
  };
}

function dropEmpty(...parts: (string | false | null | undefined)[]): string[] {
  return parts.filter((part): part is string => Boolean(part));
}
