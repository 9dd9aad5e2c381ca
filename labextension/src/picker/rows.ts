import type { Checkpoint, Run } from '../api';
import type { IMatch } from './search';

/** The seq of a checkpoint's row, or a string for a row of runs. */
export type RowId = number | string;

interface IBaseRow {
  id: RowId;
  /** The depth in the tree, from 1. */
  level: number;
  /** The number of steps or runs that fold under it. */
  childCount: number;
}

export interface ICheckpointRow extends IBaseRow {
  checkpoint: Checkpoint;
  startsAbandonedBranch: boolean;
  /** What a search found in it. */
  match?: IMatch;
  runs?: undefined;
}

/** One of the user's cell runs, or a group of them. */
export interface IRunRow extends IBaseRow {
  runs: Run[];
  checkpoint?: undefined;
}

/** One line of the picker. */
export type IRow = ICheckpointRow | IRunRow;

/**
 * Flatten the checkpoint tree into rows, oldest first. A branch keeps one level, below its branch
 * point. Steps are listed under their turn if its seq is in `expandedIds`.
 */
export function buildTreeRows(
  checkpoints: Checkpoint[],
  expandedIds: Set<RowId>
): ICheckpointRow[] {
  const steps = new Map<number, Checkpoint[]>();
  // The roots of a thread are keyed by its name.
  const children = new Map<number | string, Checkpoint[]>();
  // Maps the seq of a step to its turn, and any other seq to its own checkpoint.
  const owners = new Map<number | null, Checkpoint>();
  const getParent = ({ parent, thread }: Checkpoint) =>
    owners.get(parent)?.thread === thread ? owners.get(parent) : undefined;
  for (const checkpoint of checkpoints.toSorted((a, b) => a.seq - b.seq)) {
    const parent = getParent(checkpoint);
    const isStep = checkpoint.kind === 'step' && parent;
    owners.set(checkpoint.seq, isStep ? parent : checkpoint);
    appendToGroup(isStep ? steps : children, parent?.seq ?? checkpoint.thread, checkpoint);
  }

  // An abandoned branch continues through the child that leads to its newest checkpoint.
  const continuations = new Map<Checkpoint | undefined, Checkpoint>();
  for (const checkpoint of [...children.values()].flat().sort((a, b) => b.seq - a.seq)) {
    let child: Checkpoint | undefined = checkpoint;
    for (; child && !continuations.has(getParent(child)); child = getParent(child)) {
      continuations.set(getParent(child), child);
    }
  }

  const buildRows = (checkpoint: Checkpoint, level: number, startsAbandonedBranch: boolean) => {
    const ownSteps = steps.get(checkpoint.seq) ?? [];
    const stepRows = expandedIds.has(checkpoint.seq) ? buildFlatRows(ownSteps, level + 1) : [];
    return [
      { id: checkpoint.seq, checkpoint, level, startsAbandonedBranch, childCount: ownSteps.length },
      ...stepRows
    ];
  };
  // Each top-level checkpoint or branch is one block, which interleaved threads do not split.
  const buildBlocks = (parentKey: number | string, level: number): ICheckpointRow[][] => {
    const blocks: ICheckpointRow[][] = [];
    for (let siblings = children.get(parentKey); siblings;) {
      const next =
        siblings.find(({ active }) => active) ??
        (level > 1 ? continuations.get(getParent(siblings[0])) : undefined);
      for (const start of siblings.filter(sibling => sibling !== next)) {
        blocks.push(
          [buildRows(start, level + 1, true), ...buildBlocks(start.seq, level + 1)].flat()
        );
      }
      if (next) {
        blocks.push(buildRows(next, level, false));
      }
      siblings = next && children.get(next.seq);
    }
    return blocks;
  };
  return [...new Set(checkpoints.map(({ thread }) => thread))]
    .flatMap(thread => buildBlocks(thread, 1))
    .sort((a, b) => a[0].checkpoint.seq - b[0].checkpoint.seq)
    .flat();
}

/** Return one row for each checkpoint, all on one level, as for search results. */
export function buildFlatRows(checkpoints: Checkpoint[], level = 1): ICheckpointRow[] {
  const row = { level, startsAbandonedBranch: false, childCount: 0 };
  return checkpoints.map(checkpoint => ({ ...row, id: checkpoint.seq, checkpoint }));
}

/** Return `rows` with `runs` between them. A notebook's runs between two checkpoints are folded. */
export function insertRunRows(
  rows: ICheckpointRow[],
  runs: Run[],
  expandedIds: Set<RowId>
): IRow[] {
  const createRow = (run: Run, level: number): IRunRow => ({
    id: `run-${run.number}`,
    runs: [run],
    level,
    childCount: 0
  });
  const groups = [
    ...Map.groupBy(runs, run => `runs-${run.after_seq}-${encodeURIComponent(run.notebook)}`)
  ].sort(([, a], [, b]) => b[0].after_seq - a[0].after_seq || b[0].number - a[0].number);
  const takeRowsBefore = (seq: number) => {
    const runRows: IRunRow[] = [];
    while (groups.length > 0 && groups.at(-1)![1][0].after_seq < seq) {
      const [id, group] = groups.pop()!;
      if (group.length === 1) {
        runRows.push(createRow(group[0], 1));
      } else {
        const children = expandedIds.has(id) ? group.map(run => createRow(run, 2)) : [];
        runRows.push({ id, runs: group, level: 1, childCount: group.length }, ...children);
      }
    }
    return runRows;
  };
  // A row before a nested one would look like its parent.
  const merged = rows.flatMap(row =>
    row.level === 1 ? [...takeRowsBefore(row.checkpoint.seq), row] : row
  );
  return [...merged, ...takeRowsBefore(Infinity)];
}

/** Return the last active turn of `thread`, else the last checkpoint or row. */
export function findSelectedRow<T extends IRow>(rows: T[], thread: string | null) {
  const isActiveTurn = ({ checkpoint }: IRow) =>
    checkpoint?.thread === thread && checkpoint.active && checkpoint.kind === 'turn';
  return rows.findLast(isActiveTurn) ?? rows.findLast(row => row.checkpoint) ?? rows.at(-1);
}

/** Return the row `offset` rows after `row`, clamped to the list. */
export function findRowAtOffset<T extends IRow>(rows: T[], row: T, offset: number): T {
  return rows[Math.max(0, Math.min(rows.indexOf(row) + offset, rows.length - 1))];
}

/** Return the closest row above `row` with a lower level. */
export function findParentRow<T extends IRow>(rows: T[], row: T): T | undefined {
  return rows.slice(0, rows.indexOf(row)).findLast(({ level }) => level < row.level);
}

function appendToGroup<K, V>(groups: Map<K, V[]>, key: K, value: V): void {
  if (!groups.get(key)?.push(value)) {
    groups.set(key, [value]);
  }
}
