import * as React from 'react';
import { Button, Caret, Checkbox } from '../controls';
import { formatUnitName } from '../formatting';
import { useRewind } from '../hooks';
import * as model from './change-model';
import { Conflicts } from './conflicts';
import { ChangeDiff, SideLabels } from './diffs';
import type { Sides } from './editors';
import type { PlannedChange } from './plan-model';
import { countConflicts, resolveAllConflicts, toggleAllChanges, toggleChange } from './selection';
import type { ISelection } from './selection';
import { VersionButtons } from './versions';

/** Each expanded change creates two editors, so long lists are mostly collapsed, and paginated. */
const INITIAL_EXPANDED_COUNT = 12;
const PAGE_SIZE = 200;

interface IChangeProps {
  sides: Sides;
  /** If set, a side that a checkpoint holds can be opened or loaded. */
  seqs?: model.SideSeqs;
  /** If both are set, each change has a checkbox and each conflict a choice of resolution. */
  selection?: ISelection;
  onSelect?: (selection: ISelection) => void;
}

/** A list of changes with their diffs, conflicts first. */
export function ChangeList({ changes, ...props }: IChangeProps & { changes: PlannedChange[] }) {
  const { trans } = useRewind();
  const { selection } = props;
  const listId = React.useId();
  const onSelect =
    props.onSelect &&
    ((newSelection: ISelection) => {
      // A diff that shrinks, or is rebuilt, would move the controls below it.
      const nodes = [
        ...document.getElementById(listId)!.querySelectorAll<HTMLElement>('.rw-Change')
      ];
      const heights = nodes.map(node => node.getBoundingClientRect().height);
      nodes.forEach((node, index) => node.style.setProperty('min-height', `${heights[index]}px`));
      props.onSelect!(newSelection);
    });
  const [limit, setLimit] = React.useState(PAGE_SIZE);
  const visibleChanges = model.getVisibleChanges(model.renameAmbiguousCells(changes, trans), limit);
  const visibleCount = visibleChanges.length;
  const conflictCount = countConflicts(changes);
  return (
    <div id={listId} className="rw-Changes">
      {selection && onSelect && (
        <div className="rw-Changes-controls">
          {changes.length > 1 && (
            <Checkbox
              label={trans.__('All %1 changes', changes.length)}
              checked={selection.exclude.length === 0}
              onChange={() => onSelect(toggleAllChanges(selection, changes))}
            />
          )}
          {conflictCount > 1 && (
            <div>
              {trans.__('%1 conflicts:', conflictCount)}
              <Button
                className="rw-mod-link"
                label={trans.__('Keep mine in all')}
                onClick={() => onSelect(resolveAllConflicts(selection, changes, 'keep-mine'))}
              />
              <Button
                className="rw-mod-link"
                label={trans.__('Overwrite all')}
                onClick={() => onSelect(resolveAllConflicts(selection, changes, 'overwrite'))}
              />
            </div>
          )}
        </div>
      )}
      {changes.length > 0 && <SideLabels sides={props.sides} />}
      {visibleChanges.map((change, index) => (
        <ChangeItem key={change.key} {...props} {...{ change, index, onSelect }} />
      ))}
      {changes.length > visibleCount && (
        <Button
          label={trans.__('Show more (%1 left)', changes.length - visibleCount)}
          onClick={() => setLimit(visibleCount + PAGE_SIZE)}
        />
      )}
    </div>
  );
}

function ChangeItem(props: IChangeProps & { change: PlannedChange; index: number }): JSX.Element {
  const { trans } = useRewind();
  const { change, selection, onSelect, sides, seqs } = props;
  const [expanded, setExpanded] = React.useState(
    props.index < INITIAL_EXPANDED_COUNT && !model.isExecutionCountChange(change)
  );
  const toggleExpanded = ({ currentTarget }: React.MouseEvent) => {
    currentTarget.closest<HTMLElement>('.rw-Change')!.style.removeProperty('min-height');
    setExpanded(!expanded);
  };
  const name = formatUnitName(change);
  const included = !selection?.exclude.includes(change.key);
  const showsConflicts = selection && onSelect && included;
  return (
    <div className="rw-Change" role="group" aria-label={name}>
      <div className="rw-Change-header">
        {selection && (
          <input
            type="checkbox"
            aria-label={trans.__('Include %1', name)}
            checked={included}
            onChange={() => onSelect?.(toggleChange(selection, change.key))}
          />
        )}
        <button type="button" aria-expanded={expanded} onClick={toggleExpanded}>
          <Caret expanded={expanded} />
          <strong>{change.name || change.path}</strong>
          {change.name && <span className="rw-muted">{change.path}</span>}
          <span className="rw-Change-action">{model.formatChangeAction(change, trans)}</span>
        </button>
      </div>
      {showsConflicts && <Conflicts {...{ change, expanded, selection, onSelect }} />}
      {expanded && (
        <>
          {showsConflicts && change.hunks.length > 0 && (
            <div className="rw-Sides rw-Hunk-labels rw-mod-result">
              <span>{sides[0]}</span>
              <span>{sides[1]}</span>
            </div>
          )}
          <div className="rw-Change-diff">
            <ChangeDiff change={change} sides={sides} />
          </div>
          {seqs && !change.isDeclined && <VersionButtons change={change} seqs={seqs} />}
        </>
      )}
    </div>
  );
}
