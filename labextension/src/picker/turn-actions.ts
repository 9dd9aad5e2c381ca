import type { Checkpoint } from '../api';
import { CommandIds, describeArguments } from '../commands';
import { formatOrigin, formatTitle } from '../formatting';
import { findCheckpoint, getThreadTitle } from '../history';
import { cherryPickIcon, revertIcon } from '../icons';
import { canCherryPick, canRevert } from '../preview/action-model';
import { showOperation } from '../preview/operation';
import type { IRewind } from '../tokens';

/** Return the props of the buttons that revert `checkpoint`, and cherry-pick it into `thread`. */
export function getTurnActions(
  { commands, trans }: IRewind,
  checkpoint: Checkpoint | undefined,
  thread: string | null
) {
  const seq = checkpoint?.seq;
  return [
    {
      icon: revertIcon,
      label: trans.__('Revert this turn'),
      title: trans.__('Take back only this turn, and keep the later ones'),
      disabled: !checkpoint || !canRevert(checkpoint),
      onClick: () => commands.execute(CommandIds.revert, { seq })
    },
    {
      icon: cherryPickIcon,
      label: trans.__('Cherry-pick'),
      title: trans.__('Apply this turn of another branch or thread here'),
      disabled: !checkpoint || !canCherryPick(checkpoint, thread),
      onClick: () => commands.execute(CommandIds.cherryPick, { seq, thread })
    }
  ];
}

/** Add the commands that preview the revert and the cherry-pick of a turn. */
export function addTurnCommands(rewind: IRewind): void {
  const { api, commands, history, trans } = rewind;
  const describeTurn = (seq: number) => {
    const turn = findCheckpoint(history.state.value, seq);
    return turn && { origin: formatOrigin(turn), subtitle: formatTitle(turn, trans) };
  };
  commands.addCommand(CommandIds.revert, {
    label: trans.__('Revert This Turn…'),
    describedBy: describeArguments({ seq: 'integer' }),
    execute: args => {
      const seq = args.seq as number;
      void showOperation(rewind, {
        seq,
        request: fields => api.post('revert', { seq, ...fields }),
        title: trans.__('Revert turn %1', seq),
        ...describeTurn(seq),
        afterLabel: trans.__('After the revert'),
        submitLabel: trans.__('Revert')
      });
    }
  });
  commands.addCommand(CommandIds.cherryPick, {
    label: trans.__('Cherry-Pick This Turn…'),
    describedBy: describeArguments({ seq: 'integer', thread: 'string' }),
    execute: args => {
      const { seq, thread } = args as { seq: number; thread?: string };
      void showOperation(rewind, {
        request: fields => api.post('cherry-pick', { seq, thread, ...fields }),
        title: thread
          ? trans.__(
              'Cherry-pick turn %1 into %2',
              seq,
              getThreadTitle(history.state.value, thread)
            )
          : trans.__('Cherry-pick turn %1', seq),
        ...describeTurn(seq),
        afterLabel: trans.__('After the cherry-pick'),
        submitLabel: trans.__('Cherry-pick')
      });
    }
  });
}
