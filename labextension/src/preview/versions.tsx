import * as React from 'react';
import type { Change } from '../api';
import { CommandIds } from '../commands';
import { Button } from '../controls';
import { useRewind } from '../hooks';
import { getVersionSeqs, type SideSeqs } from './change-model';

/** Below each side of a diff that a checkpoint holds, the button that opens or loads that side. */
export function VersionButtons(props: { change: Change; seqs: SideSeqs }): JSX.Element | null {
  const { change } = props;
  const seqs = getVersionSeqs(change, props.seqs);
  const VersionButton = change.kind === 'variable' ? LoadButton : OpenButton;
  return seqs.every(seq => seq === null) ? null : (
    <div className="rw-Sides rw-Versions">
      {seqs.map((seq, index) => (
        <div key={index}>
          {seq !== null && <VersionButton key={seq} change={change} seq={seq} />}
        </div>
      ))}
    </div>
  );
}

function OpenButton({ change: { path }, seq }: { change: Change; seq: number }): JSX.Element {
  const { commands, trans } = useRewind();
  return (
    <Button
      className="rw-mod-link"
      label={trans.__('Open this version')}
      title={trans.__('Open %1 as it was at checkpoint %2', path, seq)}
      onClick={() => commands.execute(CommandIds.openVersion, { path, seq })}
    />
  );
}

function LoadButton({ change: { path, name }, seq }: { change: Change; seq: number }): JSX.Element {
  const { api, trans } = useRewind();
  const [state, setState] = React.useState<{ pending?: boolean; text?: string; error?: string }>(
    {}
  );
  const loadVariable = () => {
    setState({ pending: true, text: trans.__('Loading…') });
    api.post('load', { rev: seq, name, notebook: path }).then(
      ({ alias }) => setState({ text: trans.__('Loaded as %1', alias) }),
      ({ message }: Error) => setState({ error: message })
    );
  };
  return (
    <>
      <Button
        className="rw-mod-link"
        label={trans.__('Load beside')}
        title={trans.__('Load %1 as it was at checkpoint %2, under a new name', name, seq)}
        disabled={state.pending}
        onClick={loadVariable}
      />
      <span role="status" className={state.error && 'rw-error'}>
        {state.error ?? state.text}
      </span>
    </>
  );
}
