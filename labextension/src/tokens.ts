import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { ISettingRegistry } from '@jupyterlab/settingregistry';
import type { TranslationBundle } from '@jupyterlab/translation';
import { Token } from '@lumino/coreutils';
import type { ApiClient, Run } from './api';
import type { IHistory } from './history';
import type { LiveQuery } from './live-query';
import type { TabSocket } from './socket';
import type { TextDrafts } from './text-drafts';
import type { UndoModel } from './undo/model';

/** The services that the extension's plugins share. */
export interface IRewind {
  readonly api: ApiClient;
  readonly commands: JupyterFrontEnd['commands'];
  readonly drafts: TextDrafts;
  readonly history: LiveQuery<IHistory>;
  readonly languages: IEditorLanguageRegistry;
  readonly rendermime: IRenderMimeRegistry;
  readonly runs: LiveQuery<Run[]>;
  readonly settings: ISettingRegistry.ISettings;
  readonly socket: TabSocket;
  readonly trans: TranslationBundle;
  readonly undo: UndoModel;
}

export const IRewind = new Token<IRewind>('jupyter-rewind:IRewind', "Rewind's shared services.");
