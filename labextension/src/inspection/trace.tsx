import * as React from 'react';
import { CommandIds } from '../commands';
import { Button, TextField } from '../controls';
import { findCheckpoint, getThreadTitle } from '../history';
import { useDraft, useHistory, useRewind } from '../hooks';
import { Modal, type CloseDialog } from '../preview/modal';
import { fetchTracePages, type Trace } from './trace-model';

/** A dialog that evaluates an expression after each turn. Closing it stops the evaluation. */
export function TraceDialog(props: { notebook?: string; thread?: string; close: CloseDialog }) {
  const { api, trans } = useRewind();
  const { notebook, thread, close } = props;
  const [expression = '', setExpression] = useDraft('trace');
  const [state, setState] = React.useState<{ trace?: Trace; pending?: boolean; error?: string }>(
    {}
  );
  const isMountedRef = React.useRef(true);
  React.useEffect(() => () => void (isMountedRef.current = false), []);
  const { trace, error, pending = false } = state;

  const onSubmit = async () => {
    setState({ pending: true });
    try {
      for await (const trace of fetchTracePages(api, { expression, notebook, thread })) {
        if (!isMountedRef.current) {
          return;
        }
        setState({ trace, pending: trace.remaining_count > 0 });
      }
    } catch (cause) {
      setState(({ trace }) => ({ trace, error: (cause as Error).message }));
    }
  };
  return (
    <Modal
      {...{ error, close }}
      title={trans.__('Trace an expression')}
      subtitle={trans.__(
        'It is evaluated on copies of the variables after each turn. The live ones do not change.'
      )}
      initialFocus="text"
      closeLabel={trans.__('Close')}
      submit={{
        label: trans.__('Trace'),
        pending,
        disabled: pending || !expression.trim(),
        onSubmit
      }}
    >
      <TextField
        label={trans.__('Python expression, such as len(df)')}
        value={expression}
        onChange={setExpression}
      />
      {trace && <TraceTable trace={trace} />}
    </Modal>
  );
}

function TraceTable({ trace }: { trace: Trace }): JSX.Element {
  const { commands, trans } = useRewind();
  const history = useHistory();
  const { points, remaining_count } = trace;
  const maxMagnitude = points.reduce((max, { number }) => Math.max(max, Math.abs(number ?? 0)), 0);
  return (
    <div className="rw-Table rw-Trace">
      <p role="status" className="rw-muted">
        {trans.__(
          'Variables of %1, turns of %2.',
          trace.notebook,
          getThreadTitle(history, trace.thread)
        )}{' '}
        {remaining_count > 0 && trans._n('%1 turn is left.', '%1 turns are left.', remaining_count)}
      </p>
      <table>
        <thead>
          <tr>
            <th scope="col">{trans.__('After turn')}</th>
            <th scope="col" colSpan={2}>
              <code>{trace.expression}</code>
            </th>
          </tr>
        </thead>
        <tbody>
          {points.map(({ seq, prompt, value, error, number }, index) => (
            <tr key={seq}>
              <td>
                <Button
                  className="rw-mod-link"
                  label={`${seq} ${findCheckpoint(history, seq)?.title ?? prompt}`}
                  title={trans.__('Show turn %1', seq)}
                  onClick={() => commands.execute(CommandIds.show, { seq })}
                />
              </td>
              <td data-changed={value !== null && value !== points[index - 1]?.value}>
                {value ?? <span className="rw-muted">{error}</span>}
              </td>
              <td aria-hidden>
                {number !== null && maxMagnitude > 0 && (
                  <div
                    className="rw-Trace-bar"
                    data-negative={number < 0}
                    style={{ width: `${(100 * Math.abs(number)) / maxMagnitude}%` }}
                  />
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
