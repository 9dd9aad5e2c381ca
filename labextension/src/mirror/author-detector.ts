import type { JupyterFrontEnd } from '@jupyterlab/application';

const COMMAND_SCHEMA_ID = 'https://events.jupyter.org/jupyterlab_command_toolkit/lab_command/v1';
const GESTURES = ['keydown', 'beforeinput', 'input', 'paste', 'cut', 'drop', 'pointerup', 'click'];
const GESTURE_TIMEOUT_MS = 100;

/** Distinguishes the user's edits from those that an agent makes through JupyterLab commands. */
export class AuthorDetector {
  constructor(app: JupyterFrontEnd) {
    app.commands.commandExecuted.connect((_, { id, result }) => {
      this._commandResults.set(id, result);
      // Notebook Intelligence sends its agent's commands over its own socket, with no event.
      if (id.startsWith('notebook-intelligence:') && this._gestureTimer === undefined) {
        this._onAgentCommand(id);
      }
    });
    app.serviceManager.events.stream.connect((_, event) => {
      if (event.schema_id === COMMAND_SCHEMA_ID) {
        this._onAgentCommand(event.name as string);
      }
    });
    for (const type of GESTURES) {
      window.addEventListener(type, this._onGesture, { capture: true, passive: true });
    }
  }

  /** Read this in a microtask: a command can edit before the event that attributes it arrives. */
  get isUser(): boolean {
    return this._agentCommands.size === 0 || this._gestureTimer !== undefined;
  }

  /** Stop attributing edits to the agent's last command, which now only awaits an execution. */
  releaseLastCommand(): void {
    const command = [...this._agentCommands].at(-1);
    setTimeout(() => command && this._agentCommands.delete(command));
  }

  private _onAgentCommand(id: string): void {
    const command = Symbol(id);
    const onEnd = () => setTimeout(() => this._agentCommands.delete(command));
    this._agentCommands.add(command);
    this._endGesture();
    // A command that targets another tab has no new result in this one.
    queueMicrotask(() => void Promise.resolve(this._commandResults.get(id)).then(onEnd, onEnd));
  }

  private readonly _onGesture = (event: Event): void => {
    const inChat = event.target instanceof Element && event.target.closest('.jp-chat-widget');
    if (event.isTrusted && !inChat) {
      this._endGesture();
      this._gestureTimer = window.setTimeout(this._endGesture, GESTURE_TIMEOUT_MS);
    }
  };

  private readonly _endGesture = (): void => {
    clearTimeout(this._gestureTimer);
    this._gestureTimer = undefined;
  };

  private readonly _agentCommands = new Set<symbol>();
  private readonly _commandResults = new Map<string, Promise<unknown>>();
  private _gestureTimer?: number;
}
