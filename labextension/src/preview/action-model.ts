import type { Checkpoint, ResponseBody } from '../api';

export type ActionId = 'both' | 'conversation' | 'code' | 'from' | 'up-to' | 'fork';

/** What the actions on a checkpoint have to act on. */
export interface IActionTargets {
  hasCode: boolean;
  hasConversation: boolean;
  summaryDirections: ResponseBody<'checkpoint'>['summary_directions'];
}

/** Return the actions that can apply, in menu order. The first is the default. */
export function getAvailableActions(checkpoint: Checkpoint, targets: IActionTargets): ActionId[] {
  const hasCode = targets.hasCode && !checkpoint.failed;
  const hasConversation = targets.hasConversation && holdsConversation(checkpoint);
  // With nothing to restore, the default says so. Enter would otherwise start another action.
  let restores: ActionId[] = [checkpoint.failed ? 'conversation' : 'code'];
  if (hasConversation) {
    restores = hasCode ? ['both', 'conversation', 'code'] : ['conversation'];
  }
  const canSummarize = checkpoint.kind === 'turn' && !checkpoint.isInherited;
  return [...restores, ...(canSummarize ? targets.summaryDirections : []), 'fork'];
}

/** Return the restore request that `action` previews. A fork never covers other threads. */
export function buildRestoreRequest(checkpoint: Checkpoint, action: ActionId, everything = false) {
  return {
    seq: checkpoint.seq,
    everything: everything && action !== 'fork',
    code: action !== 'conversation' && !checkpoint.failed,
    conversation: holdsConversation(checkpoint) && action !== 'code',
    // A fork of an inherited prompt starts from the thread that has its checkpoint.
    thread: checkpoint.isInherited && action !== 'fork' ? checkpoint.thread : undefined
  };
}

/** Return whether `checkpoint` is a finished turn whose changes are in effect. */
export function canRevert(checkpoint: Checkpoint): boolean {
  return hasOwnChanges(checkpoint) && checkpoint.active && !checkpoint.reverted;
}

/** Return whether `checkpoint` is a finished turn whose changes are not in effect in `thread`. */
export function canCherryPick(checkpoint: Checkpoint, thread: string | null): boolean {
  return hasOwnChanges(checkpoint) && (checkpoint.thread !== thread || !canRevert(checkpoint));
}

/** Return whether `checkpoint` stands for a span of time, which has details, and not one state. */
export function hasChangesToShow({ kind }: Checkpoint): boolean {
  return kind !== 'manual';
}

function hasOwnChanges({ kind, running, failed, changed, isInherited }: Checkpoint): boolean {
  const isTurn = kind === 'turn' || kind === 'auto';
  return isTurn && !running && !failed && changed !== '' && !isInherited;
}

function holdsConversation({ kind }: Checkpoint): boolean {
  return kind !== 'step' && kind !== 'auto' && kind !== 'run';
}
