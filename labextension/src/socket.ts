import type { IAttachment } from '@jupyter/chat';
import { URLExt } from '@jupyterlab/coreutils';
import type { ServerConnection } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import type { Diagnostic } from './generated/rest';

/** A message from the server. */
export type ServerMessage =
  | { type: 'sync' }
  | { type: 'resync'; client: number }
  | { type: 'update'; client: number; file: ISavedFile; distrusted: string[]; update: Uint8Array }
  | { type: 'saved'; client: number; revision: number }
  | { type: 'refresh'; paths: string[] }
  | { type: 'close'; path: string; client: number; clock: number }
  | { type: 'open'; path: string; beside?: string }
  | { type: 'reopen'; path: string }
  | { type: 'kernel'; path: string }
  | { type: 'changed' }
  | { type: 'run-stale'; path: string }
  | { type: 'failure'; text: string; diagnostic?: Diagnostic }
  | { type: 'prompt'; thread: string; text: string; attachments?: IAttachment[]; stored: boolean }
  | { type: 'picker'; thread: string };

/** The fields of a contents model that identify one version of a file on disk. */
export interface ISavedFile {
  hash: string;
  last_modified: string;
}

type Handler<T extends ServerMessage['type']> = (message: ServerMessage & { type: T }) => unknown;

const NEWLINE = 10;
/** Linear backoff detects a restart quickly, and polls a stopped server rarely. */
const RETRY_INCREMENT_MS = 100;
const MAX_RETRY_DELAY_MS = 30_000;

/** A reconnecting WebSocket. server/documents/tab_socket.py defines its protocol. */
export class TabSocket {
  /** Emits whether the socket is now open. */
  readonly connectionChanged = new Signal<this, boolean>(this);

  constructor(private readonly _settings: ServerConnection.ISettings) {
    this._connect();
  }

  get connected(): boolean {
    return this._socket?.readyState === WebSocket.OPEN;
  }

  /** Add a handler. A message with a `question` ID is acknowledged when all handlers settle. */
  on<T extends ServerMessage['type']>(type: T, handler: Handler<T>): void {
    this._handlers.push([type, handler as (message: ServerMessage) => unknown]);
  }

  /** Send `message`, followed by a Yjs `update` if given. Does nothing while disconnected. */
  send(message: object, update?: Uint8Array): void {
    if (!this.connected) {
      return;
    }
    if (!update) {
      this._socket!.send(JSON.stringify(message));
      return;
    }
    const header = new TextEncoder().encode(JSON.stringify(message) + '\n');
    const frame = new Uint8Array(header.length + update.length);
    frame.set(header);
    frame.set(update, header.length);
    this._socket!.send(frame);
  }

  /** Run the `sync` handlers before the server requests it, while the page is still idle. */
  async syncEagerly(): Promise<void> {
    await this._dispatchMessage({ type: 'sync' });
    this.send({ type: 'synced' });
  }

  private _connect(): void {
    const { wsUrl, token, appendToken } = this._settings;
    const query = appendToken && token ? URLExt.objectToQueryString({ token }) : '';
    const socket = new this._settings.WebSocket(URLExt.join(wsUrl, 'api/rewind/tab') + query);
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => {
      this._retryDelayMs = 0;
      this.connectionChanged.emit(true);
    };
    socket.onmessage = event => void this._onFrame(event.data as string | ArrayBuffer);
    socket.onclose = () => {
      this.connectionChanged.emit(false);
      this._retryDelayMs = Math.min(this._retryDelayMs + RETRY_INCREMENT_MS, MAX_RETRY_DELAY_MS);
      setTimeout(() => this._connect(), this._retryDelayMs);
    };
    this._socket = socket;
  }

  private async _onFrame(frame: string | ArrayBuffer): Promise<void> {
    const message = decodeFrame(frame);
    try {
      await this._dispatchMessage(message);
    } finally {
      if (message.question !== undefined) {
        this.send({ type: 'done', question: message.question });
      }
    }
  }

  private async _dispatchMessage(message: ServerMessage): Promise<void> {
    const handlers = this._handlers.filter(([type]) => type === message.type);
    await Promise.all(handlers.map(([, handler]) => handler(message)));
  }

  private readonly _handlers: [string, (message: ServerMessage) => unknown][] = [];
  private _retryDelayMs = 0;
  private _socket?: WebSocket;
}

function decodeFrame(frame: string | ArrayBuffer): ServerMessage & { question?: number } {
  if (typeof frame === 'string') {
    return JSON.parse(frame) as ServerMessage;
  }
  const bytes = new Uint8Array(frame);
  const headerLength = bytes.indexOf(NEWLINE);
  const header = JSON.parse(
    new TextDecoder().decode(bytes.subarray(0, headerLength))
  ) as ServerMessage;
  return { ...header, update: bytes.subarray(headerLength + 1) } as ServerMessage;
}
