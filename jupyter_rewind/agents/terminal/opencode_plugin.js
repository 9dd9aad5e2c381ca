// Records OpenCode's turns in Jupyter Rewind. `jupyter rewind install opencode` writes this file,
// and overwrites any edit. OpenCode 1 calls `server`, and OpenCode 2 calls `setup`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text as readText } from 'node:stream/consumers';

// prettier-ignore
const PYTHON = "python";
const HOOK_ARGUMENTS = ['-P', '-m', 'jupyter_rewind.client.hook', 'opencode'];
const HOOK_TIMEOUT_MILLISECONDS = 60_000;
const HOOK_OPTIONS = {
  stdio: ['pipe', 'pipe', 'ignore'],
  windowsHide: true,
  // OpenCode signals its process group as it exits, while the turn's end is being recorded.
  detached: process.platform !== 'win32'
};
const INTERPRETER_WARNING =
  'Jupyter Rewind: prompts are not recorded, as the Python of the plugin cannot run ' +
  'jupyter-rewind; run `jupyter rewind install opencode` again.';
const END_EVENTS = {
  'session.execution.succeeded': 'Stop',
  'session.execution.failed': 'StopFailure',
  'session.execution.interrupted': 'Interrupt'
};
// A project and its user can both have this plugin, and only one may report a prompt.
const claimedPromptIds = (globalThis[Symbol.for('jupyter-rewind.prompts')] ??= new Set());

/** Runs the hook for each event, in order. No method rejects, so none can block a prompt. */
class TurnReporter {
  /** Resolves when every queued hook has exited. */
  queue = Promise.resolve();
  #turns = new Map();
  #queuedPrompts = new Map();
  #pendingContexts = new Map();
  #hasReportedInterpreter = false;

  /** `getParentId` resolves to the session that started a subagent's session. */
  constructor(directory, getParentId, showWarning) {
    Object.assign(this, { directory, getParentId, showWarning });
  }

  /** Records the checkpoint before a prompt, and resolves to any context for the model. */
  async submitPrompt(sessionId, promptId, prompt) {
    if (claimedPromptIds.has(promptId)) return '';
    claimedPromptIds.add(promptId);
    if (await this.#findParentId(sessionId)) return '';
    if (this.#turns.has(sessionId)) {
      this.#queuedPrompts.set(promptId, prompt);
      return '';
    }
    await this.#beginTurn(sessionId, promptId, prompt);
    const context = this.#pendingContexts.get(sessionId) ?? '';
    this.#pendingContexts.delete(sessionId);
    return context;
  }

  /** Begins the turn of a prompt that was submitted during another, as the model receives it. */
  async deliverPrompt(sessionId, promptId) {
    const prompt = this.#queuedPrompts.get(promptId);
    if (!this.#queuedPrompts.delete(promptId)) return;
    this.endTurn(sessionId, 'Stop');
    await this.#beginTurn(sessionId, promptId, prompt);
  }

  /** Records a step. A subagent's call belongs to the turn of its parent session. */
  async recordStep(sessionId, tool, input) {
    while (sessionId && !this.#turns.has(sessionId)) {
      sessionId = await this.#findParentId(sessionId);
    }
    if (!sessionId) return;
    const fields = { turn_id: this.#turns.get(sessionId).id, tool_name: tool, tool_input: input };
    await this.#runHook(sessionId, 'PostToolUse', fields);
  }

  setReply(sessionId, text) {
    const turn = this.#turns.get(sessionId);
    if (turn) turn.reply = text;
  }

  endTurn(sessionId, event) {
    const turn = this.#turns.get(sessionId);
    if (!turn) return;
    this.#turns.delete(sessionId);
    this.#runHook(sessionId, event, { turn_id: turn.id, last_assistant_message: turn.reply });
  }

  async #beginTurn(sessionId, promptId, prompt) {
    this.#turns.set(sessionId, { id: promptId, reply: '' });
    const fields = { turn_id: promptId, prompt };
    const output = await this.#runHook(sessionId, 'UserPromptSubmit', fields);
    // A queued prompt can no longer be changed, so its context goes with the next one.
    const parts = [
      this.#pendingContexts.get(sessionId),
      output.hookSpecificOutput?.additionalContext
    ];
    this.#pendingContexts.set(sessionId, parts.filter(Boolean).join('\n'));
  }

  #findParentId(sessionId) {
    return this.getParentId(sessionId).catch(() => undefined);
  }

  #runHook(sessionId, event, fields) {
    const payload = {
      hook_event_name: event,
      session_id: sessionId,
      cwd: this.directory,
      ...fields
    };
    this.queue = this.queue.then(async () => {
      const output = await runProcess(payload).catch(() => {
        const isFirst = !this.#hasReportedInterpreter;
        this.#hasReportedInterpreter = true;
        return isFirst ? { systemMessage: INTERPRETER_WARNING } : {};
      });
      if (output.systemMessage) this.showWarning(sessionId, output.systemMessage).catch(() => {});
      return output;
    });
    return this.queue;
  }
}

async function runProcess(payload) {
  const signal = AbortSignal.timeout(HOOK_TIMEOUT_MILLISECONDS);
  const child = spawn(PYTHON, HOOK_ARGUMENTS, { ...HOOK_OPTIONS, signal });
  child.stdin.on('error', () => {}).end(JSON.stringify(payload));
  const [[exitCode], stdout] = await Promise.all([once(child, 'close'), readText(child.stdout)]);
  if (exitCode !== 0) throw new Error(`the hook exited with ${exitCode}`);
  return JSON.parse(stdout || '{}');
}

export default {
  id: 'jupyter-rewind',

  async server({ client, directory }) {
    const reporter = new TurnReporter(
      directory,
      async id => (await client.session.get({ path: { id } })).data.parentID,
      async (_, message) => client.tui.showToast({ body: { message, variant: 'warning' } })
    );
    const endEvents = new Map();
    return {
      'chat.message': async ({ sessionID }, { message, parts }) => {
        const texts = parts.filter(part => part.type === 'text' && !part.synthetic);
        const prompt = texts.map(part => part.text).join('\n');
        endEvents.delete(sessionID);
        const text = await reporter.submitPrompt(sessionID, message.id, prompt);
        if (text) {
          // Parts sort by id.
          const id = `${parts.at(-1)?.id ?? message.id.replace('msg', 'prt')}r`;
          parts.push({ id, sessionID, messageID: message.id, type: 'text', text, synthetic: true });
        }
      },
      'chat.params': ({ sessionID, message }) => reporter.deliverPrompt(sessionID, message.id),
      'tool.execute.after': ({ sessionID, tool, args }) =>
        reporter.recordStep(sessionID, tool, args),
      'experimental.text.complete': async ({ sessionID }, { text }) =>
        reporter.setReply(sessionID, text),
      event: async ({ event: { type, properties } }) => {
        // An error can be recovered from, so only `session.idle` ends a turn.
        if (type === 'session.error') {
          const isAborted = properties.error?.name === 'MessageAbortedError';
          endEvents.set(properties.sessionID, isAborted ? 'Interrupt' : 'StopFailure');
        } else if (type === 'session.compacted') {
          endEvents.delete(properties.sessionID);
        } else if (type === 'session.idle') {
          reporter.endTurn(properties.sessionID, endEvents.get(properties.sessionID) ?? 'Stop');
        }
      },
      dispose: () => reporter.queue
    };
  },

  async setup({ event, location, session, tool }) {
    // OpenCode 1 calls this as well, with no session API.
    if (!session?.hook) return undefined;
    const reporter = new TurnReporter(
      location.directory,
      async sessionID => (await session.get({ sessionID })).parentID,
      async (sessionID, text) =>
        session.synthetic({ sessionID, text, description: text, resume: false })
    );
    await session.hook('prompt', async ({ sessionID, messageID, prompt }) => {
      const context = await reporter.submitPrompt(sessionID, messageID, prompt.text);
      if (context) prompt.text += `\n\n${context}`;
    });
    await tool.hook('execute.before', async () => void (await reporter.queue));
    await tool.hook('execute.after', call =>
      reporter.recordStep(call.sessionID, call.tool, call.input)
    );
    const controller = new AbortController();
    (async () => {
      for await (const { type, data } of event.subscribe({ signal: controller.signal })) {
        if (type === 'session.inbox.delivered')
          reporter.deliverPrompt(data.sessionID, data.inboxID);
        if (type === 'session.text.ended') reporter.setReply(data.sessionID, data.text);
        if (type in END_EVENTS) reporter.endTurn(data.sessionID, END_EVENTS[type]);
      }
    })().catch(() => {});
    return async () => {
      await reporter.queue;
      controller.abort();
    };
  }
};
