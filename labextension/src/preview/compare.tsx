import * as React from 'react';
import { Button } from '../controls';
import { useAsync, useHistory, useRewind } from '../hooks';
import { ChangeList } from './changes';
import { findInitialState, listComparedStates, NOW_ID, type IComparedState } from './compare-model';
import { Modal, type CloseDialog } from './modal';
import { showPreview } from './preview';
import { NoteSection, ReasonSection } from './result-details';

/** Rendering more options than this would delay the diff. */
const MAX_EAGER_OPTION_COUNT = 200;

/** A dialog with the diff between two states, such as two attempts, and a button to keep each. */
export function CompareDialog({ seq, close }: { seq: number; close: CloseDialog }): JSX.Element {
  const rewind = useRewind();
  const { trans } = rewind;
  const { checkpoints } = useHistory();
  const states = React.useMemo(
    () => listComparedStates(checkpoints ?? [], seq, trans),
    [checkpoints, seq, trans]
  );
  const [ids, setIds] = React.useState(() => [findInitialState(states, seq).id, NOW_ID]);
  const [left, right] = ids.map(id => states.find(state => state.id === id) ?? states[0]);
  const [leftSeq, rightSeq] = [left.holder?.seq ?? null, right.holder?.seq ?? null];
  const { value, error, loading } = useDiff(leftSeq, rightSeq);
  const diff = loading ? undefined : value;
  const keepState = ({ holder }: IComparedState) =>
    holder
      ? showPreview(rewind, { checkpoint: holder }).then(done => done && close(true))
      : close();
  return (
    <Modal
      {...{ loading, error, close }}
      title={trans.__('Compare')}
      status={diff && trans._n('%1 difference', '%1 differences', diff.changes.length)}
      initialFocus="select"
    >
      <div className="rw-Sides rw-Compare">
        {[left, right].map((state, side) => (
          <div key={side}>
            <label className="rw-Field">
              {side === 0 ? trans.__('Compare') : trans.__('With')}
              <StateSelect
                {...{ state, states }}
                includesNow={side === 1}
                onChange={id => setIds(ids.with(side, id))}
              />
            </label>
            <Button
              label={trans.__('Keep: %1', state.label)}
              title={
                state.holder
                  ? trans.__('Preview a rewind to this state')
                  : trans.__('Close, and leave everything as it is')
              }
              onClick={() => keepState(state)}
            />
          </div>
        ))}
      </div>
      {diff && (
        <>
          <ChangeList
            changes={diff.changes}
            sides={[left.label, right.label]}
            seqs={[leftSeq, rightSeq]}
          />
          <ReasonSection title={trans.__('Not compared')} items={diff.skipped} />
          <NoteSection {...diff} />
        </>
      )}
    </Modal>
  );
}

/** Fetch the changes from checkpoint `seq` to `other`, or to the current state if that is null. */
function useDiff(seq: number | null, other: number | null) {
  const { api } = useRewind();
  return useAsync(
    React.useCallback(
      async () => (seq === null ? undefined : api.post('diff', { seq, other, detail: true })),
      [api, seq, other]
    )
  );
}

/** A choice of `states`. A long list has only the selected option until the user operates it. */
function StateSelect(props: {
  state: IComparedState;
  states: IComparedState[];
  includesNow: boolean;
  onChange: (id: string) => void;
}): JSX.Element {
  const { state, states } = props;
  const [isUsed, setIsUsed] = React.useState(false);
  const isComplete = isUsed || states.length <= MAX_EAGER_OPTION_COUNT;
  const listed = isComplete ? states : [state];
  // React renders these before the browser opens the list or moves the selection.
  return (
    <select
      value={state.id}
      onChange={event => props.onChange(event.target.value)}
      onPointerEnter={() => setIsUsed(true)}
      onPointerDown={() => setIsUsed(true)}
      onKeyDown={event => ['Escape', 'Tab'].includes(event.key) || setIsUsed(true)}
    >
      {props.includesNow && <option value={NOW_ID}>{states[0].label}</option>}
      <StateOptions states={listed.filter(({ source }) => source)} />
    </select>
  );
}

function StateOptions({ states }: { states: IComparedState[] }): JSX.Element {
  const { trans } = useRewind();
  const groups = Map.groupBy(states, ({ source }) => source!.thread_title);
  return (
    <>
      {[...groups].map(([thread, group]) => (
        <optgroup key={thread} label={thread}>
          {group.map(({ id, label, source }) => (
            <option key={id} value={id}>
              {`${source!.seq} ${label}${source!.active ? '' : ` (${trans.__('abandoned')})`}`}
            </option>
          ))}
        </optgroup>
      ))}
    </>
  );
}
