import type { IMessageContent } from '@jupyter/chat';
import type { Checkpoint } from '../api';
import { canRevert } from '../preview/action-model';
import type { IDraft } from './drafts';

export type PromptActionId = 'rewind' | 'resend' | 'fork' | 'show' | 'revert';
export type PromptState = 'queued' | 'summary' | 'recording' | 'recorded';

/** Return what to show below `message`, whose turn is `checkpoint`, or undefined for nothing. */
export function getPromptState(
  { deleted, metadata }: IMessageContent,
  checkpoint?: Checkpoint
): PromptState | undefined {
  const tag = metadata?.rewind;
  if (deleted) {
    return undefined;
  }
  if (tag === 'queued' || tag === 'summary') {
    return tag;
  }
  if (checkpoint) {
    return 'recorded';
  }
  return tag === 'running' ? 'recording' : undefined;
}

/** Return the actions of a turn. Those that come and go are last, so that no other one moves. */
export function getPromptActions(checkpoint: Checkpoint): PromptActionId[] {
  return [
    'rewind',
    'resend',
    'fork',
    'show',
    ...(canRevert(checkpoint) ? ['revert' as const] : [])
  ];
}

/** Return the content of `message` as the chat shows it. */
export function getMessageDraft({ body, attachments = [] }: IMessageContent): IDraft {
  return { text: body, attachments };
}

/** Return whether a click continues a double-click, by which time another button can be there. */
export function isRepeatedClick({ detail }: Pick<MouseEvent, 'detail'>): boolean {
  return detail > 1;
}
