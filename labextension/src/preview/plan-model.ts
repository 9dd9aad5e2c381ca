import type { Change, MergeRequest, Result } from '../api';
import { isOtherFileReason } from '../diagnostics';
import { EMPTY_SELECTION, type ISelection } from './selection';

/** A change in a preview. `isDeclined` is set if the present choices leave its unit as it is. */
export type PlannedChange = Change & { isDeclined?: boolean };

export interface IPlan {
  /** The dry run with no choices. The choices refer to the state that its token identifies. */
  initial: Result;
  /** The dry run with the present choices. */
  current: Result;
  /** The changes of both, each with the content that the present choices give. */
  changes: PlannedChange[];
  /** Why the present choices have no dry run. The changes stay, so that they can be revised. */
  error?: string;
}

/** Return `included`, and the changed files that `result` restores only if they are included. */
export function listOtherFiles({ skipped }: Result, included: string[]): string[] {
  const items = skipped.filter(({ diagnostic }) => isOtherFileReason(diagnostic));
  return [...new Set([...included, ...items.map(({ path }) => path)])].sort();
}

/** Return whether `plan` lists changes, and `selection` excludes them all. */
export function isAllUnticked({ changes }: IPlan, { exclude }: ISelection): boolean {
  const excludedKeys = new Set(exclude);
  return changes.length > 0 && changes.every(({ key }) => excludedKeys.has(key));
}

/** Fetches the dry runs of one request. */
export class PlanLoader {
  constructor(private readonly _request: MergeRequest) {}

  /** Return the plan for `selection`. */
  async loadPlan(selection: ISelection): Promise<IPlan> {
    const initial = await (this._initial ??= this._fetchDryRun(EMPTY_SELECTION));
    if (selection === EMPTY_SELECTION) {
      return { initial, current: initial, changes: initial.changes };
    }
    this._changes ??= initial.changes;
    try {
      const current = await this._fetchDryRun(selection);
      this._changes = updateChanges(this._changes, current.changes);
      return { initial, current, changes: this._changes };
    } catch (error) {
      return { initial, current: initial, changes: this._changes, error: (error as Error).message };
    }
  }

  private _fetchDryRun(selection: ISelection): Promise<Result> {
    return this._request({ ...selection, dry_run: true, detail: true });
  }

  private _changes?: PlannedChange[];
  private _initial?: Promise<Result>;
}

/**
 * Return the `listed` changes with the content of the `planned` ones. A dry run omits what the
 * choices decline and the conflicts that they resolve, but the user must be able to choose again.
 */
function updateChanges(listed: PlannedChange[], planned: Change[]): PlannedChange[] {
  const unlisted = new Map(planned.map(change => [change.key, change]));
  const changes = listed.map(previous => {
    const change = unlisted.get(previous.key);
    unlisted.delete(previous.key);
    if (!change) {
      const unchanged = { new: previous.old, new_cell: previous.old_cell, data: null };
      return { ...previous, ...unchanged, isDeclined: true };
    }
    const { conflict, conflict_diagnostic } = change.conflict ? change : previous;
    return { ...change, conflict, conflict_diagnostic };
  });
  return [...changes, ...unlisted.values()];
}
