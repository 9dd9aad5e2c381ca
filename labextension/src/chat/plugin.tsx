import type {
  IChatCommandProvider,
  IChatCommandRegistry,
  IChatModel,
  IChatTracker,
  IMessageProps
} from '@jupyter/chat';
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { PageConfig } from '@jupyterlab/coreutils';
import * as React from 'react';
import { CommandIds } from '../commands';
import { onDoubleEscape } from '../double-escape';
import { RewindContext } from '../hooks';
import type { ResendPrompt } from '../preview/restore';
import type { TabSocket } from '../socket';
import { IRewind } from '../tokens';
import { PromptButtons } from './buttons';
import { DraftStore } from './drafts';
import { getMessageDraft } from './prompt-model';

/** Matches the chat's main input box, but not the editor of a sent message. */
const INPUT_SELECTOR = '.jp-chat-input-container:not(.jp-chat-message *)';

/** Integrates with jupyter-chat, if it is installed. */
export const chatPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:chat',
  description: 'Shows restores in chats, and adds Rewind to their prompts and input boxes.',
  autoStart: true,
  requires: [IRewind],
  activate: async (app, rewind: IRewind) => {
    // Chat is optional, and a static import would break every plugin if it is not installed.
    const chat = await import('@jupyter/chat').catch(() => null);
    const tracker = chat && (await app.resolveOptionalService(chat.IChatTracker));
    if (!chat || !tracker) {
      return;
    }
    const serverId = PageConfig.getBaseUrl() + PageConfig.getOption('serverRoot');
    const drafts = new DraftStore(localStorage, serverId);
    trackChats(tracker, rewind.socket, drafts);
    app.serviceManager.contents.fileChanged.connect((_, { type, oldValue, newValue }) => {
      if (type === 'rename' && oldValue?.path && newValue?.path) {
        drafts.renameChat(oldValue.path, newValue.path);
      }
    });
    addKeyHandlers(app, rewind, tracker, drafts);
    const commands = await app.resolveOptionalService(chat.IChatCommandRegistry);
    commands?.addProvider(createCommandProvider(rewind));
    (await app.resolveOptionalService(chat.IMessagePreambleRegistry))?.addComponent(props => (
      <RewindContext.Provider value={rewind}>
        <PromptButtons {...props} {...createPromptHandlers(props, drafts, commands)} />
      </RewindContext.Provider>
    ));
  }
};

function trackChats(tracker: IChatTracker, socket: TabSocket, drafts: DraftStore): void {
  const trackedModels = new WeakSet<IChatModel>();
  const trackPanel = ({ model }: { model: IChatModel }) => {
    if (!trackedModels.has(model)) {
      trackedModels.add(model);
      drafts.trackChat(model);
      removeMessagesOnRequest(model);
    }
  };
  tracker.forEach(trackPanel);
  tracker.widgetAdded.connect((_, panel) => trackPanel(panel));
  socket.on('prompt', ({ thread, text, attachments = [], stored }) => {
    const models = tracker.filter(({ model }) => model.name === thread).map(({ model }) => model);
    drafts.insertPrompt(thread, { text, attachments }, stored, [...new Set(models)]);
  });
}

function addKeyHandlers(
  app: JupyterFrontEnd,
  rewind: IRewind,
  tracker: IChatTracker,
  drafts: DraftStore
): void {
  const findChatModel = (element: Element) =>
    tracker.find(({ node }) => node.contains(element))?.model;
  onDoubleEscape(rewind, INPUT_SELECTOR, element => {
    const model = findChatModel(element);
    if (model && !drafts.clearInput(model)) {
      void app.commands.execute(CommandIds.open, { thread: model.name });
    }
  });
  const onKeyDown = ({ key, target }: KeyboardEvent) => {
    const inInput =
      key === 'ArrowUp' && target instanceof Element && target.closest(INPUT_SELECTOR);
    const model = inInput && findChatModel(target);
    if (model) {
      drafts.restoreInput(model);
    }
  };
  window.addEventListener('keydown', onKeyDown, { capture: true, passive: true });
}

function createPromptHandlers(
  { model, message }: IMessageProps,
  drafts: DraftStore,
  commands: IChatCommandRegistry | null
) {
  const prompt = getMessageDraft(message);
  const resendPrompt: ResendPrompt = async (text, restore) => {
    const prepare = () => commands?.onSubmit(model.input);
    const result = await drafts.resendPrompt(model, prompt, text, restore, prepare);
    // There is nothing to undo once another prompt has been sent.
    return { ...result, done: false };
  };
  return { resendPrompt, withdrawPrompt: () => drafts.withdrawPrompt(model, message.id, prompt) };
}

/** Without collaboration, the chat protocol has no removal, so the server sends the IDs to keep. */
function removeMessagesOnRequest(model: IChatModel): void {
  const { sharedModel } = model;
  sharedModel.changed.connect((_, { metadataChanges }) => {
    const request = metadataChanges?.find(({ key }) => key === 'rewind_keep')?.newValue;
    if (request) {
      const keptIds = new Set((request as { ids: string[] }).ids);
      const removed = sharedModel.messages.flatMap(({ id }, i) => (keptIds.has(id) ? [] : [i]));
      // The chat stores unread messages as indexes, and throws if one is out of range.
      model.unreadMessages = model.unreadMessages.filter(index => index < (removed[0] ?? Infinity));
      removed.reverse().forEach(index => sharedModel.deleteMessage(index));
    }
  });
}

function createCommandProvider({ trans, socket }: IRewind): IChatCommandProvider {
  const id = 'jupyter-rewind:commands';
  // The server executes these commands, so they are sent as ordinary messages.
  const commands = Object.entries({
    '/rewind': trans.__('Go back to before a prompt'),
    '/checkpoint': trans.__('Same as /rewind'),
    '/undo': trans.__('Same as /rewind')
  }).map(([name, description]) => ({ name, description, providerId: id, spaceOnAccept: true }));
  return {
    id,
    listCommandCompletions: ({ value }) =>
      // An exact match is omitted, because Enter would accept the completion instead of sending.
      Promise.resolve(
        commands.filter(({ name }) => value && name !== value && name.startsWith(value))
      ),
    // By the time the checkpoint requests a sync, the page is busy rendering the message.
    // The sync takes only microtasks, unless a save is pending, which must not delay the message.
    onSubmit: () =>
      Promise.race([socket.syncEagerly(), new Promise<void>(resolve => setTimeout(resolve))])
  };
}
