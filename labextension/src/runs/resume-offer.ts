import { Notification } from '@jupyterlab/apputils';
import type { ICodeCellModel } from '@jupyterlab/cells';
import { PathExt } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';
import { CommandIds } from '../commands';
import { AUTO_CLOSE_MS } from '../notifications';
import { isVariable } from '../preview/change-model';
import type { IRewind } from '../tokens';
import { RestartDetector, type RestartCause } from './restart-detector';

/** Offer a notebook's variables back, in a notification, whenever it gets a new kernel process. */
export function watchRestarts({ api, commands, trans }: IRewind, { context }: NotebookPanel): void {
  const detector = new RestartDetector();
  let offerId = '';
  const dismissOffer = () => Notification.manager.dismiss(offerId);

  const showOffer = async (cause: RestartCause) => {
    dismissOffer();
    // The dry run is refused if there is nothing to load.
    const plan = await api
      .post('resume', { notebook: context.path, dry_run: true })
      .catch(() => null);
    const count = plan?.changes.filter(isVariable).length;
    if (!count || context.isDisposed) {
      return;
    }
    // After "Restart Kernel and Run All Cells" the user wants new values.
    const isRunning = [...context.model.cells].some(
      cell => (cell as ICodeCellModel).executionState === 'running'
    );
    if (cause === 'restart' && isRunning) {
      return;
    }
    const name = PathExt.basename(context.path);
    const text = trans._n(
      'The kernel of %2 restarted, and lost %1 variable.',
      'The kernel of %2 restarted, and lost %1 variables.',
      count,
      name
    );
    const callback = () => void commands.execute(CommandIds.resume, { notebook: context.path });
    offerId = Notification.info(text, {
      actions: [{ label: trans.__('Bring variables back'), callback }],
      // The user may be away during a crash.
      autoClose: cause === 'crash' ? false : AUTO_CLOSE_MS
    });
  };

  context.sessionContext.statusChanged.connect((_, status) => detector.recordStatus(status));
  context.sessionContext.iopubMessage.connect((_, message) => {
    const isIdle = KernelMessage.isStatusMsg(message) && message.content.execution_state === 'idle';
    const cause = isIdle && detector.recordIdle(message.header.session);
    if (cause) {
      void showOffer(cause);
    }
  });
  context.disposed.connect(dismissOffer);
}
