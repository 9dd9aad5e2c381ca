import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';
import { formatDiagnostic } from './diagnostics';
import type { Diagnostic, Endpoints } from './generated/rest';

/** The schema marks a field with a default as optional, but a response includes every field. */
type DeepRequired<T> = T extends object ? { [K in keyof T]-?: DeepRequired<T[K]> } : T;

export type RequestBody<E extends keyof Endpoints> = Endpoints[E]['request'];
export type ResponseBody<E extends keyof Endpoints> = DeepRequired<Endpoints[E]['response']>;
export type Checkpoint = ResponseBody<'checkpoints'>[number] & {
  /** Whether it is another thread's turn, whose prompt the forked chat `thread` inherited. */
  isInherited?: boolean;
};
export type Result = ResponseBody<'restore'>;
export type Change = Result['changes'][number];
export type Hunk = Change['hunks'][number];
export type Run = ResponseBody<'runs'>[number];
export type StaleCell = Result['stale_cells'][number];
export type Resolution = Exclude<RequestBody<'restore'>['conflicts'], 'stop' | undefined>;
/** The fields that every request which merges a stored state into the workspace has. */
export type MergeFields = Pick<
  RequestBody<'restore'>,
  'exclude' | 'choices' | 'hunk_texts' | 'dry_run' | 'detail' | 'token' | 'confirm'
>;
/** Sends one such request, with `fields` added to its own. */
export type MergeRequest = (fields: MergeFields) => Promise<Result>;

/** A failed request. `name` is the exception class in errors.py, if the server sent one. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly name = 'RewindError',
    readonly diagnostic: Diagnostic | null = null
  ) {
    super(message);
  }
}

/** The client of the REST API. */
export class ApiClient {
  constructor(
    private readonly _settings: ServerConnection.ISettings,
    private readonly _trans: TranslationBundle
  ) {}

  /** Post `body` to `api/rewind/<endpoint>`. Rejects with an `ApiError`. */
  async post<E extends keyof Endpoints>(endpoint: E, body: RequestBody<E>) {
    const url = URLExt.join(this._settings.baseUrl, 'api/rewind', endpoint);
    const init = { method: 'POST', body: JSON.stringify(body) };
    const response = await ServerConnection.makeRequest(url, init, this._settings).catch(() => {
      throw new ApiError(this._trans.__('The server is not answering. Try again once it is back.'));
    });
    if (response.ok) {
      return (await response.json()) as ResponseBody<E>;
    }
    const failure = (await response.json().catch(() => ({}))) as Partial<Endpoints[E]['error']>;
    const message =
      failure.message ??
      this._trans.__('The server answered %1. Look at its log.', response.status);
    const { diagnostic, error } = failure;
    throw new ApiError(formatDiagnostic(diagnostic, message, this._trans), error, diagnostic);
  }
}
