import { downloadIcon, fileUploadIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { CommandIds } from '../commands';
import { Checkbox, IconButton, ProgressBar } from '../controls';
import { useHistory, useRewind } from '../hooks';
import { getThreadTitle } from '../history';
import { traceIcon } from '../icons';
import { canRevert, hasChangesToShow } from '../preview/action-model';
import { showModal } from '../preview/modal';
import { showPreview } from '../preview/preview';
import { SelectedPrompt } from '../preview/prompt';
import { UndoButtons } from '../undo/buttons';
import { applyKeys, isRowKey, type KeyPress, type RowCommand } from './keys';
import { LabelDialog } from './label';
import { useRowList } from './list';
import { RowButtons } from './row-buttons';
import type { IRow } from './rows';
import { Tree } from './tree';

/** The searchable checkpoint tree and its toolbar. */
export function Picker(props: {
  /** Determines the initial selection. */
  thread: string | null;
  /** Whether `thread` and the list are still those of an earlier time. */
  isOpening: boolean;
  autoFocus: boolean;
  onDismiss(): void;
}): JSX.Element {
  const rewind = useRewind();
  const { commands, trans } = rewind;
  const history = useHistory();
  const list = useRowList(props.thread);
  const { rows, thread, selectedRow, searchText } = list;
  const selected = selectedRow?.checkpoint;
  const rootRef = React.useRef<HTMLDivElement>(null);
  const [everything, setEverything] = React.useState(false);

  const focusElement = (selector: string) =>
    rootRef.current?.querySelector<HTMLElement>(selector)?.focus();
  const isEmpty = rows.length === 0;
  React.useEffect(() => {
    if (props.autoFocus && !rootRef.current!.querySelector('input:focus:not(:placeholder-shown)')) {
      focusElement(isEmpty ? 'input' : '[role=tree]');
    }
  }, [props.autoFocus, isEmpty]);

  const runCommand = (row: IRow, command: RowCommand) => {
    const { checkpoint, runs } = row;
    if (command === 'toggle' || (command === 'preview' && runs && row.childCount > 0)) {
      list.toggleRow(row);
    } else if (runs) {
      const { active, notebook, number } = runs[0];
      if (active && row.childCount === 0 && (command === 'preview' || command === 'revert')) {
        void commands.execute(CommandIds.undoRun, { notebook, number });
      }
    } else if (command === 'preview') {
      void showPreview(rewind, { checkpoint, everything }).then(done => done && props.onDismiss());
    } else if (command === 'label') {
      void showModal(rewind, close => <LabelDialog {...{ checkpoint, close }} />);
    } else if (command === 'revert' ? canRevert(checkpoint) : hasChangesToShow(checkpoint)) {
      const id = command === 'revert' ? CommandIds.revert : CommandIds.show;
      void commands.execute(id, { seq: checkpoint.seq });
    }
  };

  // A key that is pressed before the rows arrive is meant for them, so it waits.
  const queuedKeysRef = React.useRef<KeyPress[]>([]);
  const isLoading = props.isOpening || list.isSearching || (!list.isLoaded && !list.error);
  const runQueuedKeys = () => {
    const presses = isLoading ? [] : queuedKeysRef.current.splice(0);
    if (presses.length > 0 && selectedRow && !list.hasSearchFailed) {
      const { row, command } = applyKeys(presses, rows, selectedRow, list.expandedIds);
      list.selectRow(row);
      if (command) {
        runCommand(row, command);
      }
    }
  };
  React.useEffect(runQueuedKeys);
  const setSearchText = (text: string) => {
    queuedKeysRef.current = [];
    list.setSearchText(text);
  };
  const onKeyDown = (event: React.KeyboardEvent) => {
    const { key, shiftKey } = event;
    const inTree = (event.target as Element).matches('[role=tree]');
    const inSearch = (event.target as Element).matches('[type=search]');
    if (event.nativeEvent.isComposing) {
      return;
    }
    if (key === 'Escape') {
      event.preventDefault();
      queuedKeysRef.current = [];
      return searchText ? setSearchText('') : props.onDismiss();
    }
    if ((inTree || inSearch) && isRowKey(key, inTree ? 'tree' : 'search')) {
      event.preventDefault();
      queuedKeysRef.current.push({ key, shiftKey });
      runQueuedKeys();
    } else if (inTree && key.length === 1 && !event.ctrlKey && !event.metaKey && !event.altKey) {
      focusElement('[type=search]');
    }
  };

  const targetThread = selected?.thread ?? thread;
  const hasThread = targetThread && history.checkpoints?.length;
  const title = everything
    ? trans.__('Rewind all threads')
    : hasThread
      ? trans.__('Rewind only %1', getThreadTitle(history, targetThread))
      : trans.__('Rewind');
  return (
    <div ref={rootRef} className="rw-Picker" onKeyDown={onKeyDown}>
      <div className="rw-Picker-header">
        <h2 title={title}>{title}</h2>
        <IconButton
          icon={traceIcon}
          label={trans.__('Trace an expression')}
          disabled={!history.checkpoints?.length}
          onClick={() => commands.execute(CommandIds.trace, { thread: targetThread })}
        />
        <IconButton
          icon={downloadIcon}
          label={trans.__('Export this thread')}
          disabled={!selected}
          onClick={() => commands.execute(CommandIds.exportThread, { thread: targetThread })}
        />
        <IconButton
          icon={fileUploadIcon}
          label={trans.__('Import a thread')}
          onClick={() => commands.execute(CommandIds.importThread)}
        />
      </div>
      <UndoButtons thread={selectedRow?.runs ? null : targetThread} />
      <div className="rw-Picker-controls">
        <input
          type="search"
          aria-label={trans.__('Search checkpoints')}
          placeholder={trans.__('Search text, numbers, threads, pins')}
          value={searchText}
          onChange={event => setSearchText(event.target.value)}
        />
        <Checkbox
          label={trans.__('All threads, and my own edits')}
          checked={everything}
          onChange={() => setEverything(!everything)}
        />
      </div>
      {/* Above the list, because notifications cover the bottom of the sidebar. */}
      <RowButtons row={selectedRow} {...{ thread, runCommand }} />
      <ProgressBar active={isLoading} />
      {isEmpty ? (
        <p className="rw-Picker-empty" role="status">
          {list.isLoaded &&
            (list.query
              ? trans.__('No checkpoint matches.')
              : trans.__('No checkpoints yet. Rewind records one before each prompt to an agent.'))}
        </p>
      ) : (
        <Tree {...list} openPreview={row => runCommand(row, 'preview')} />
      )}
      <p role="alert" className="rw-error">
        {list.error}
      </p>
      {selectedRow && (
        <div
          className="rw-Picker-prompt"
          role="group"
          aria-label={trans.__('Selected')}
          tabIndex={0}
        >
          {selected ? (
            <SelectedPrompt checkpoint={selected} />
          ) : (
            selectedRow.runs.flatMap(run => run.titles).join('\n')
          )}
        </div>
      )}
    </div>
  );
}
