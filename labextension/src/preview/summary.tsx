import * as React from 'react';
import type { Checkpoint, RequestBody } from '../api';
import { Button } from '../controls';
import { formatSummary } from '../formatting';
import { useAsync, useDebouncedValue, useDraft, useHistory, useRewind } from '../hooks';
import { showResult } from '../notifications';
import { getDraftKey } from '../text-drafts';
import type { IAction } from './action';
import { SummaryDraft } from './summary-model';

const ESTIMATE_DEBOUNCE_MS = 300;

/** Return the action that drafts a summary and then applies it. It is idle with no `direction`. */
export function useSummarizeAction(
  checkpoint: Checkpoint,
  direction: RequestBody<'summarize'>['direction'] | undefined
): IAction {
  const rewind = useRewind();
  const { api, drafts, trans } = rewind;
  const { seq, thread } = checkpoint;
  const [focus = '', setFocus] = useDraft(getDraftKey(checkpoint, 'focus'));
  const [, rerender] = React.useReducer((count: number) => count + 1, 0);
  const [rewrite, setRewrite] = React.useState<{ pending?: boolean; error?: string }>({});
  const editorRef = React.useRef<HTMLTextAreaElement>(null);
  const lastTurn = useHistory().checkpoints?.findLast(
    other => other.thread === thread && other.active && other.kind === 'turn'
  );
  const lastSeq = direction === 'from' ? (lastTurn?.seq ?? seq) : seq;
  const draft = new SummaryDraft(drafts, getDraftKey(checkpoint, `summary ${direction}`));
  const { text } = draft;

  const estimatedText = useDebouncedValue(text, ESTIMATE_DEBOUNCE_MS);
  const estimate = useAsync(
    React.useCallback(
      async () =>
        direction && estimatedText?.trim()
          ? api.post('summarize', { seq, direction, text: estimatedText, dry_run: true })
          : undefined,
      [api, seq, direction, estimatedText]
    )
  );

  const writeDraft = async () => {
    const request = { seq, direction: direction!, focus: focus.trim() || null, dry_run: true };
    draft.addDraft((await api.post('summarize', request)).text ?? '', lastSeq);
    rerender();
  };
  const rewriteDraft = async () => {
    setRewrite({ pending: true });
    setRewrite(
      await writeDraft().then(
        () => ({}),
        ({ message }: Error) => ({ error: message })
      )
    );
  };
  const execute = async (confirm: boolean) => {
    if (text === undefined) {
      return writeDraft();
    }
    const result = await api.post('summarize', { seq, direction: direction!, text, confirm });
    return () => {
      draft.clear();
      setFocus(undefined);
      showResult(rewind, result, 'undo');
    };
  };
  const onFocusKeyDown = (event: React.KeyboardEvent) => {
    // The form's button would apply a text that this focus has not shaped.
    if (event.key === 'Enter' && editorRef.current && !event.nativeEvent.isComposing) {
      event.preventDefault();
      event.stopPropagation();
      editorRef.current.focus();
    }
  };

  return {
    execute,
    submitLabel: text === undefined ? trans.__('Write the summary') : trans.__('Use this summary'),
    disabled: text?.trim() === '',
    loading: rewrite.pending,
    status: text?.trim() && (
      <>
        {draft.isOutdated(lastSeq) && (
          <p className="rw-Warning">
            {trans.__('The conversation changed after this summary was written.')}
          </p>
        )}
        {rewrite.error ??
          estimate.error ??
          (estimate.value && formatSummary(estimate.value, trans))}
      </>
    ),
    fields: (
      <>
        <label className="rw-Field">
          {trans.__('Focus (optional)')}
          <input
            type="text"
            value={focus}
            onChange={event => setFocus(event.target.value)}
            onKeyDown={onFocusKeyDown}
          />
        </label>
        {text !== undefined && <Button label={trans.__('Write it again')} onClick={rewriteDraft} />}
        {draft.hasOtherText && (
          <Button
            label={trans.__('Show the other version')}
            onClick={() => {
              draft.swapTexts();
              rerender();
            }}
          />
        )}
      </>
    ),
    body: (
      <>
        <p className="rw-lead">
          {direction === 'from'
            ? trans.__('A summary replaces this prompt and all that follows it.')
            : trans.__('A summary replaces all that came before this prompt.')}{' '}
          {trans.__('Cells, files and variables stay as they are.')}
        </p>
        {text !== undefined && (
          <label className="rw-Field">
            {trans.__('Summary')}
            <textarea
              ref={editorRef}
              data-focus-after-submit
              rows={16}
              value={text}
              onChange={event => {
                draft.editText(event.target.value);
                rerender();
              }}
            />
          </label>
        )}
      </>
    )
  };
}
