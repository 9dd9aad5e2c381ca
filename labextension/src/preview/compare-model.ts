import type { TranslationBundle } from '@jupyterlab/translation';
import type { Checkpoint } from '../api';
import { formatTitle } from '../formatting';

/** A state that can be one side of a comparison. */
export interface IComparedState {
  /** `now`, a seq for a checkpoint's own state, or `after-SEQ` for the result of a turn. */
  id: string;
  /** The checkpoint that it is listed under, unless it is the current state. */
  source?: Checkpoint;
  /** The checkpoint that holds the state, unless that is the current one. */
  holder?: Checkpoint;
  label: string;
}

export const NOW_ID = 'now';

/** Return the current state, then each checkpoint's, with the result of each turn after it. */
export function listComparedStates(
  checkpoints: Checkpoint[],
  selectedSeq: number,
  trans: TranslationBundle
): IComparedState[] {
  // Whatever follows a turn starts with a checkpoint of its result.
  const firstChildren = new Map<number | null, Checkpoint>();
  for (const checkpoint of checkpoints.toReversed()) {
    if (checkpoint.kind !== 'step' && !checkpoint.failed) {
      firstChildren.set(checkpoint.parent, checkpoint);
    }
  }
  const thread = checkpoints.find(({ seq }) => seq === selectedSeq)?.thread;
  const lastTurn = checkpoints.findLast(
    checkpoint => checkpoint.thread === thread && checkpoint.active && isTurn(checkpoint)
  );
  const nowLabel = lastTurn ? trans.__('Now, after “%1”', lastTurn.title) : trans.__('Now');
  const states = checkpoints
    .filter(({ kind, seq, failed }) => !failed && (kind !== 'step' || seq === selectedSeq))
    .flatMap((source): IComparedState[] => {
      const [id, title] = [String(source.seq), source.title];
      if (!isTurn(source)) {
        return [{ id, source, holder: source, label: formatTitle(source, trans) }];
      }
      const before = { id, source, holder: source, label: trans.__('Before “%1”', title) };
      const holder = firstChildren.get(source.seq);
      const after = { id: `after-${id}`, source, holder, label: trans.__('After “%1”', title) };
      return holder ? [before, after] : [before];
    });
  return [{ id: NOW_ID, label: nowLabel }, ...states];
}

/**
 * Return the state to compare with the current one: the result of the selected checkpoint. If that
 * is the current state, it is the result of the last other attempt, else the state before it.
 */
export function findInitialState(states: IComparedState[], selectedSeq: number): IComparedState {
  const findState = (id: string) => states.find(state => state.id === id);
  const own = findState(String(selectedSeq)) ?? states[0];
  const isOtherAttempt = ({ id, source }: IComparedState) =>
    id.startsWith('after-') &&
    !source!.active &&
    source!.thread === own.source?.thread &&
    source!.parent === own.source.parent;
  const attempt = own.source && isTurn(own.source) ? states.findLast(isOtherAttempt) : undefined;
  return findState(`after-${selectedSeq}`) ?? attempt ?? own;
}

function isTurn({ kind }: Checkpoint): boolean {
  return kind === 'turn' || kind === 'auto';
}
