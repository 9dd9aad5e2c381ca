/** The used subset of @jupyter/chat 0.25. Its npm release is older than the Python package. */
declare module '@jupyter/chat' {
  import type { IWidgetTracker } from '@jupyterlab/apputils';
  import type { Token } from '@lumino/coreutils';
  import type { ISignal } from '@lumino/signaling';
  import type { Widget } from '@lumino/widgets';

  export interface IAttachment {
    type: string;
    /** The path of the file or notebook. */
    value: string;
    cells?: { id: string }[];
    selection?: { start: number[]; end: number[] };
  }

  export interface IMessageContent {
    id: string;
    body: string;
    attachments?: IAttachment[];
    deleted?: boolean;
    metadata?: { rewind?: 'queued' | 'running' | 'summary' | 'aside' };
  }

  export interface IInputModel {
    value: string;
    readonly valueChanged: ISignal<unknown, string>;
    readonly attachments: IAttachment[];
    readonly attachmentsChanged: ISignal<unknown, IAttachment[]>;
    addAttachment(attachment: IAttachment): void;
    clearAttachments(): void;
    focus(): void;
    send(text: string): void;
  }

  export interface ISharedChat {
    readonly messages: IMessageContent[];
    readonly changed: ISignal<unknown, { metadataChanges?: { key: string; newValue?: unknown }[] }>;
    deleteMessage(index: number): void;
  }

  export interface IChatModel {
    /** The chat file's path. */
    readonly name: string;
    readonly input: IInputModel;
    readonly sharedModel: ISharedChat;
    unreadMessages: number[];
    deleteMessage(id: string): void;
  }

  export type IChatPanel = Widget & { readonly model: IChatModel };
  export type IChatTracker = IWidgetTracker<IChatPanel>;
  export const IChatTracker: Token<IChatTracker>;

  export interface IMessageProps {
    model: IChatModel;
    message: IMessageContent;
  }

  export interface IMessagePreambleRegistry {
    addComponent(component: (props: IMessageProps) => JSX.Element | null): void;
  }
  export const IMessagePreambleRegistry: Token<IMessagePreambleRegistry>;

  export interface IChatCommandProvider {
    id: string;
    listCommandCompletions(
      input: IInputModel
    ): Promise<{ name: string; providerId: string; description: string; spaceOnAccept: boolean }[]>;
    onSubmit(input: IInputModel): Promise<void>;
  }

  export interface IChatCommandRegistry {
    addProvider(provider: IChatCommandProvider): void;
    onSubmit(input: IInputModel): Promise<void>;
  }
  export const IChatCommandRegistry: Token<IChatCommandRegistry>;
}
