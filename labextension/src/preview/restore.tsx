import * as React from 'react';
import type { Checkpoint, RequestBody, Result } from '../api';
import { Checkbox } from '../controls';
import { useDraft, useRewind } from '../hooks';
import { showResult } from '../notifications';
import { getDraftKey } from '../text-drafts';
import type { IAction } from './action';
import { PlanStatus, PlanView, type PlanState } from './plan';

/** Calls `restore` and, if that succeeds, sends `text` as a new prompt. */
export type ResendPrompt = (text: string, restore: () => Promise<Result>) => Promise<Result>;

/** Return the action that applies `plan`, which is the dry run of `request`. */
export function useRestoreAction(
  checkpoint: Checkpoint,
  request: RequestBody<'restore'>,
  plan: PlanState,
  resendPrompt?: ResendPrompt
): IAction {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const [lessonText = '', setLessonText] = useDraft(getDraftKey(checkpoint, 'lesson'));
  const [carriesLesson, setCarriesLesson] = React.useState(lessonText !== '');
  const [editedPrompt, setEditedPrompt] = useDraft(getDraftKey(checkpoint, 'prompt'));
  const lesson = request.conversation && carriesLesson ? lessonText.trim() : undefined;
  const prompt = editedPrompt ?? plan.value?.initial.prompt ?? '';
  const isResend = resendPrompt && request.conversation;

  const execute = async (confirm: boolean) => {
    if (lesson === '') {
      const draft = await api.post('restore', { ...request, lesson, dry_run: true });
      return setLessonText(draft.text ?? '');
    }
    const result = await plan.apply(fields => {
      const restore = () =>
        api.post('restore', { ...request, ...(request.code && fields), confirm, lesson });
      return isResend ? resendPrompt(prompt, restore) : restore();
    });
    return () => {
      if (lesson) {
        setLessonText(undefined);
      }
      if (isResend) {
        setEditedPrompt(undefined);
      }
      showResult(rewind, result, 'undo');
    };
  };

  const restoreLabel = isResend ? trans.__('Restore and send') : trans.__('Restore');
  const hasEffect = plan.hasChange || (request.conversation && plan.changesConversation);
  const isAllUnticked = request.code && plan.isAllUnticked;
  return {
    execute,
    validate: lesson === '' ? undefined : plan.validate,
    disabled: isAllUnticked || (isResend ? !prompt.trim() : !hasEffect),
    loading: plan.loading,
    error: plan.error,
    submitLabel: lesson === '' ? trans.__('Draft the lesson') : restoreLabel,
    status:
      isAllUnticked && request.conversation ? (
        trans.__('Nothing is ticked. To keep the code as it is, choose Restore conversation.')
      ) : (
        <PlanStatus plan={plan} />
      ),
    fields: request.conversation && (
      <>
        <Checkbox
          label={trans.__('Carry a lesson into the next prompt')}
          checked={carriesLesson}
          onChange={() => setCarriesLesson(!carriesLesson)}
        />
        {carriesLesson && (
          <textarea
            data-focus-after-submit
            rows={6}
            aria-label={trans.__('Lesson')}
            placeholder={trans.__('What did this attempt teach? Leave it empty to get a draft.')}
            value={lessonText}
            onChange={event => setLessonText(event.target.value)}
          />
        )}
      </>
    ),
    body: (
      <>
        {isResend && plan.value && (
          <label className="rw-Field">
            {trans.__('Prompt to send instead')}
            <textarea
              autoFocus
              data-submit-on-enter
              rows={3}
              value={prompt}
              onChange={event => setEditedPrompt(event.target.value)}
            />
          </label>
        )}
        {!request.code && (
          <p className="rw-lead">{trans.__('Cells, files and variables stay as they are.')}</p>
        )}
        <PlanView
          plan={plan}
          afterLabel={trans.__('After the restore')}
          seq={checkpoint.isInherited ? undefined : checkpoint.seq}
        />
      </>
    )
  };
}
