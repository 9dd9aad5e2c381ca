import type { ApiClient, Checkpoint } from './api';

/** The workspace's checkpoints. */
export interface IHistory {
  checkpoints: Checkpoint[];
  /** The turns that have a chat message, by its ID, oldest first. */
  turnsByPromptId: Map<string | null, Checkpoint[]>;
}

/** Fetch the checkpoints. */
export async function fetchHistory(api: ApiClient): Promise<IHistory> {
  return indexCheckpoints(await api.post('checkpoints', {}));
}

/** Return the history that `checkpoints` make up. */
export function indexCheckpoints(checkpoints: Checkpoint[]): IHistory {
  const turns = checkpoints.filter(({ prompt_id }) => prompt_id);
  return { checkpoints, turnsByPromptId: Map.groupBy(turns, ({ prompt_id }) => prompt_id) };
}

/** Return the active turn of a message in the chat `thread`, or the turn that it inherited. */
export function findPromptTurn(
  { turnsByPromptId }: Partial<IHistory>,
  thread: string,
  messageId: string
): Checkpoint | undefined {
  const turns = turnsByPromptId?.get(messageId) ?? [];
  const ownTurns = turns.filter(turn => turn.thread === thread);
  if (ownTurns.length > 0 || turns.length === 0) {
    return ownTurns.findLast(({ active }) => active);
  }
  // What became of the turn in its own thread does not concern the fork.
  const state = { active: true, reverted: false, running: false };
  return { ...turns[0], ...state, thread, thread_title: thread, isInherited: true };
}

/** Return the checkpoint `seq`, if `history` has it. */
export function findCheckpoint(history: Partial<IHistory> | undefined, seq: number | null) {
  return history?.checkpoints?.find(checkpoint => checkpoint.seq === seq);
}

/** Return the agent or chat of the thread `name`. */
export function getThreadTitle(history: Partial<IHistory> | undefined, name: string): string {
  return history?.checkpoints?.find(({ thread }) => thread === name)?.thread_title ?? name;
}
