import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { PageConfig } from '@jupyterlab/coreutils';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { ITranslator } from '@jupyterlab/translation';
import { ApiClient } from './api';
import { bundlesPlugin } from './bundles/plugin';
import { chatPlugin } from './chat/plugin';
import { formatDiagnostic } from './diagnostics';
import { fetchHistory } from './history';
import { blamePlugin } from './inspection/blame-plugin';
import { inspectionPlugin } from './inspection/plugin';
import { LiveQuery } from './live-query';
import { mirrorPlugin } from './mirror/plugin';
import { showFailure } from './notifications';
import { pickerPlugin } from './picker/plugin';
import { recoveryPlugin } from './recovery/plugin';
import { runsPlugin } from './runs/plugin';
import { TabSocket } from './socket';
import { stalePlugin } from './stale/plugin';
import { TextDrafts } from './text-drafts';
import { IRewind } from './tokens';
import { UndoModel } from './undo/model';
import { undoPlugin } from './undo/plugin';
import { widgetPlugin } from './widget/plugin';

const corePlugin: JupyterFrontEndPlugin<IRewind> = {
  id: 'jupyter-rewind:core',
  description: 'Connects the tab to Rewind on the server, and shows its failures.',
  provides: IRewind,
  requires: [ITranslator, ISettingRegistry, IEditorLanguageRegistry, IRenderMimeRegistry],
  activate: async (
    app,
    translator: ITranslator,
    registry: ISettingRegistry,
    languages: IEditorLanguageRegistry,
    rendermime: IRenderMimeRegistry
  ) => {
    const settings = await registry.load(pickerPlugin.id);
    const trans = translator.load('jupyter_rewind');
    const socket = new TabSocket(app.serviceManager.serverSettings);
    const api = new ApiClient(app.serviceManager.serverSettings, trans);
    const history = new LiveQuery(() => fetchHistory(api), socket, trans);
    const runs = new LiveQuery(() => api.post('runs', {}), socket, trans);
    const undo = new UndoModel(scope => api.post('undo-status', scope), socket, trans);
    socket.on('failure', ({ diagnostic, text }) =>
      showFailure(formatDiagnostic(diagnostic, text, trans), trans)
    );
    // Unlike local storage, this ends with the browser tab, and so does any secret in a draft.
    const serverId = PageConfig.getBaseUrl() + PageConfig.getOption('serverRoot');
    const drafts = new TextDrafts(sessionStorage, serverId);
    const { commands } = app;
    return {
      api,
      commands,
      drafts,
      history,
      languages,
      rendermime,
      runs,
      settings,
      socket,
      trans,
      undo
    };
  }
};

export default [
  corePlugin,
  mirrorPlugin,
  pickerPlugin,
  undoPlugin,
  stalePlugin,
  inspectionPlugin,
  blamePlugin,
  bundlesPlugin,
  runsPlugin,
  recoveryPlugin,
  chatPlugin,
  widgetPlugin
];
