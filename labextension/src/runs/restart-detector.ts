import type { Kernel } from '@jupyterlab/services';

export type RestartCause = 'crash' | 'restart';

/**
 * Detects that a notebook has a new kernel process. The status alone is not enough, because the
 * old process also reports `idle` while it shuts down.
 */
export class RestartDetector {
  /** Take each status of the notebook's session. */
  recordStatus(status: Kernel.Status): void {
    this._hasCrashed ||= status === 'autorestarting' || status === 'dead';
  }

  /** Take the session ID of each `idle` message, and return a cause for a process's first one. */
  recordIdle(sessionId: string): RestartCause | undefined {
    const previousId = this._sessionId;
    this._sessionId = sessionId;
    if (previousId === undefined || previousId === sessionId) {
      return undefined;
    }
    const cause = this._hasCrashed ? 'crash' : 'restart';
    this._hasCrashed = false;
    return cause;
  }

  private _hasCrashed = false;
  private _sessionId?: string;
}
