import type { ICell } from '@jupyterlab/nbformat';
import * as React from 'react';
import { RadioGroup } from '../controls';
import { formatTime } from '../formatting';
import { useAsync, useRewind } from '../hooks';
import { showResult } from '../notifications';
import { useSubmit } from './action';
import { findPreviousVersion, getSource, hasSameOutputs } from './cell-model';
import { CellDiff, SideLabels } from './diffs';
import { Modal, type CloseDialog } from './modal';

/** A dialog that lists the versions of one cell, each with the prompt that produced it. */
export function CellHistoryDialog(props: { path: string; cell: ICell; close: CloseDialog }) {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const { path, cell } = props;
  const response = useAsync(
    React.useCallback(() => api.post('cell', { path, cell: cell.id as string }), [api, path, cell])
  );
  const versions = response.value ?? [];
  const [selectedIndex, setSelectedIndex] = React.useState<number>();
  const index = selectedIndex ?? findPreviousVersion(versions, cell);
  const version = versions.at(index);
  const isCurrent =
    version && getSource(version.cell) === getSource(cell) && hasSameOutputs(version.cell, cell);
  const execute = async (confirm: boolean) => {
    const result = await api.post('restore', {
      confirm,
      seq: version!.seq,
      only: [version!.key],
      everything: true,
      conversation: false,
      conflicts: 'overwrite'
    });
    return () => showResult(rewind, result, 'undo');
  };
  const submitLabel = trans.__('Restore this version');
  const status = isCurrent
    ? trans.__('The cell already has this version.')
    : version && trans.__('Only this cell changes. Variables stay as they are.');
  const modalProps = useSubmit(
    { ...response, submitLabel, execute, status, disabled: isCurrent },
    props.close
  );
  const sides = [trans.__('Now'), trans.__('This version')] as const;
  const options = versions.map(({ title, time }, value) => {
    const isOldest = value === versions.length - 1;
    const label = title ?? (isOldest ? trans.__('First recorded version') : trans.__('Your edit'));
    return { value, label, detail: formatTime(time) };
  });
  return (
    <Modal
      {...modalProps}
      submit={version && modalProps.submit}
      title={trans.__('Cell history')}
      subtitle={path}
      aside={
        version && (
          <RadioGroup
            autoFocus
            label={trans.__('Versions')}
            options={options}
            value={index}
            onChange={setSelectedIndex}
          />
        )
      }
    >
      {version ? (
        <>
          <SideLabels sides={sides} />
          <div className="rw-Change">
            <CellDiff left={cell} right={version.cell} sides={sides} />
          </div>
        </>
      ) : (
        response.value && (
          <p className="rw-lead">{trans.__('No checkpoint holds this cell yet.')}</p>
        )
      )}
    </Modal>
  );
}
