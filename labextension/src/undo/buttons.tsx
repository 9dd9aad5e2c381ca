import { redoIcon, undoIcon, UseSignal } from '@jupyterlab/ui-components';
import * as React from 'react';
import { CommandIds } from '../commands';
import { Button } from '../controls';
import { useRewind } from '../hooks';

/** Undo and Redo for `thread`, each labelled with what it would do. */
export function UndoButtons({ thread }: { thread: string | null }): JSX.Element {
  const { commands, undo } = useRewind();
  React.useEffect(() => {
    undo.updateScope({ thread });
    return () => undo.updateScope({ thread: null });
  }, [undo, thread]);
  const renderButtons = () =>
    (['undo', 'redo'] as const).map(direction => (
      <Button
        key={direction}
        className="rw-mod-flat"
        icon={direction === 'undo' ? undoIcon : redoIcon}
        label={undo.getLabel(direction)}
        title={undo.getLabel(direction)}
        disabled={!undo.getTarget(direction)}
        onClick={() => commands.execute(CommandIds[direction])}
      />
    ));
  return (
    <div className="rw-UndoButtons">
      <UseSignal signal={undo.changed}>{renderButtons}</UseSignal>
    </div>
  );
}
