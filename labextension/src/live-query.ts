import type { TranslationBundle } from '@jupyterlab/translation';
import type { TabSocket } from './socket';

/** Steps can be recorded faster than a long list can be fetched. */
const MIN_FETCH_INTERVAL_MS = 100;

/** The events that invalidate a query. */
export type ChangeSource = Pick<TabSocket, 'on' | 'connectionChanged'>;

/** A response that is refetched on each change to the history while there is a subscriber. */
export class LiveQuery<T> {
  /** `value` is undefined until the first response. */
  state: { value?: T; error?: string } = {};

  constructor(
    private readonly _fetch: () => Promise<T>,
    socket: ChangeSource,
    trans: TranslationBundle
  ) {
    const error = trans.__('The server is not answering. Reconnecting…');
    socket.on('changed', () => this.invalidate());
    socket.connectionChanged.connect((_, connected) =>
      connected ? this.invalidate() : this._setState({ ...this.state, error })
    );
  }

  /** The `subscribe` argument of React's `useSyncExternalStore`. */
  readonly subscribe = (listener: () => void): (() => void) => {
    this._listeners.add(listener);
    this._isStale ||= this.state.error !== undefined;
    this._fetchIfNeeded();
    return () => this._listeners.delete(listener);
  };

  /** Fetch the value again, now or at the next subscription. */
  invalidate(): void {
    this._isStale = true;
    this._fetchIfNeeded();
  }

  /** Resolve once `state` holds the answer to a request that followed every change so far. */
  waitUntilCurrent(): Promise<void> {
    return new Promise(resolve => {
      if (this._isStale) {
        this._waiters.push(resolve);
        this._fetchIfNeeded();
      } else {
        resolve(this._lastFetch);
      }
    });
  }

  private _fetchIfNeeded(): void {
    // The first value is prefetched, so that the picker never opens empty.
    const isNeeded =
      this._listeners.size + this._waiters.length > 0 || this.state.value === undefined;
    if (this._isStale && isNeeded && !this._isFetching) {
      const waiters = this._waiters.splice(0);
      this._lastFetch = this._fetchValue().then(() => waiters.forEach(resolve => resolve()));
    }
  }

  private async _fetchValue(): Promise<void> {
    this._isStale = false;
    this._isFetching = true;
    this._setState(
      await this._fetch().then(
        value => ({ value }),
        ({ message }: Error) => ({ ...this.state, error: message })
      )
    );
    setTimeout(() => {
      this._isFetching = false;
      this._fetchIfNeeded();
    }, MIN_FETCH_INTERVAL_MS);
  }

  private _setState(state: typeof this.state): void {
    this.state = state;
    this._listeners.forEach(listener => listener());
  }

  private readonly _listeners = new Set<() => void>();
  private readonly _waiters: (() => void)[] = [];
  private _lastFetch?: Promise<void>;
  private _isFetching = false;
  private _isStale = true;
}
