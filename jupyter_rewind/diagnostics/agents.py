"""Messages about chats, persona memories, terminal sessions and hook settings."""

from jupyter_rewind.diagnostics.core import Code


class CompatCode(Code):
    """A private name of Jupyter AI has changed."""

    UNSUPPORTED_VERSION = (
        "unsupported version of Jupyter AI: {evidence}; install Jupyter AI 3.2 or update "
        "jupyter-rewind"
    )
    ATTRIBUTE_MISSING = "{owner} has no attribute '{name}'"
    UNKNOWN_MEMORY_STORE = "{persona} keeps its memory in an unknown store"


class ChatCode(Code):
    """`.chat` files."""

    CHAT_EXISTS = "'{path}' already exists (no chat was created); choose another name"
    CHAT_UNREADABLE = (
        "cannot read '{path}' as a chat: {error} (the file was not changed); repair or remove it"
    )
    CHAT_UNWRITABLE = "cannot write '{path}': {error}"
    NOT_A_CHAT = "'{path}' is not a .chat file inside {root}"
    MEMORY_DEFERRED = "{persona}'s memory is set when it is next prompted in {thread}."


class MemoryCode(Code):
    """How a persona's memory was restored."""

    MEMORY_REPLACED = "{persona}'s memory matches the chat exactly."
    PERSONA_RESTARTED = (
        "{persona} was restarted and gets the kept messages with the next prompt; any memory that "
        "it keeps elsewhere was not rewound."
    )
    NO_MEMORY = "The scripted agent remembers nothing beyond the chat."
    SESSION_EMPTY = "{persona} has a fresh session."
    SESSION_RESTORED = "{persona} is back in its own history at that point, read back to confirm."
    SESSION_REPLAYED = (
        "{persona} gets the kept messages in a fresh session with the next prompt, as {reason}."
    )
    NO_MATCHING_SESSION = "it has no session that holds exactly these messages"
    FORK_UNSUPPORTED = "it cannot fork its session"
    FORK_FAILED = "it could not fork or load its session ({error})"
    FORK_KEPT_LATER_MESSAGES = "its fork kept later messages"
    FORK_MISMATCH = "its fork did not read back as expected"


class TerminalCode(Code):
    """Why a terminal agent could not create a session, or answer a request."""

    PROGRAM_NOT_FOUND = "the program {program} was not found"
    ASK_FAILED = "{agent} reported: {output}; pass your own summary with --text"
    APP_SERVER_ERROR = "Codex reported: {error}"
    APP_SERVER_EXITED = "Codex stopped answering"
    PROMPT_NOT_IN_SESSION = "its session does not contain that prompt"
    TRANSCRIPT_REWRITTEN = "its transcript has been rewritten"
    PROGRAM_FAILED = "`{command}` reported: {output}"
    EDITOR_SESSION = "its chats cannot be created from outside"
    NEW_CHAT_MARKER = "Start a new chat in {directory}, and begin its first prompt with {marker}"
    CONTINUES_IN_CHAT = "{agent} goes on in {session}. The old chat is unchanged."
    CHECKPOINT_FAILED = "the checkpoint before this prompt failed: {error}"
    READ_BACK_MISMATCH = "the new session did not read back as expected"


class HookSettingsCode(Code):
    """Rewind's hooks in the settings of a terminal agent."""

    HOOKS_INSTALLED = "{agent}'s prompts are recorded from its next start, by hooks in {file}."
    CODEX_NEEDS_TRUST = (
        "{installed} Codex runs no hook until you trust it: start Codex and review them in /hooks."
    )
    GEMINI_NEEDS_TRUST = (
        "{installed} Gemini CLI runs a project's hooks only in a directory that you have trusted."
    )
    COPILOT_NEEDS_TRUST = (
        "{installed} They cover Copilot CLI and VS Code, in a directory that you have trusted."
    )
    NO_CONFIGURED_AGENT = (
        "no agent is configured in '{directory}' (nothing was changed); name one of {choices}"
    )
    HOOKS_REMOVED = "Removed Rewind's hooks from {file}."
    NO_HOOKS_TO_REMOVE = "{file} has none of Rewind's hooks."
    HOOKS_ACTIVE = "{agent}: active, in {file}"
    HOOKS_NOT_INSTALLED = "{agent}: not installed; run `jupyter rewind install {name}`"
    HOOKS_INACTIVE = "{agent}: inactive, in {file}: {reason}"
    HOOKS_INCOMPLETE = "some hooks are missing; run `jupyter rewind install {name}` again"
    HOOKS_DISABLED = "the file disables all hooks"
    NOT_REPOSITORY_ROOT = (
        "only VS Code reads it, since Copilot CLI looks in the repository's root; run `jupyter "
        "rewind install copilot` in {root}"
    )
    HOOKS_UNTRUSTED = "the hooks are not trusted yet; start Codex and review them in /hooks"
    INTERPRETER_MISSING = (
        "the hooks run a Python that no longer exists; run `jupyter rewind install {name}` again"
    )
    SETTINGS_UNREADABLE = "the file cannot be read"
    SETTINGS_INVALID = "cannot parse '{file}': {error} (the file was not changed); correct it"
    HOOKS_NOT_AN_OBJECT = "the settings and their `hooks` must be JSON objects"
    EVENT_NOT_A_LIST = "`hooks.{event}` must be a list"
    INVALID_CONSTANT = "{constant} is not valid JSON"
    FOREIGN_PLUGIN = "it is not Rewind's plugin"
    INTERPRETER_UNQUOTABLE = (
        "'{path}' has a character that Windows shells expand (nothing was changed); install "
        "jupyter-rewind in a path without $, % or `"
    )
    INTERPRETER_BROKEN = (
        "prompts are not recorded, as the Python of the hooks cannot run jupyter-rewind; run "
        "`jupyter rewind install {name}` again"
    )
    PROBE_TIMED_OUT = "the hook did not answer within {seconds} seconds; run it by hand: {command}"
    PROBE_FAILED = "{failure}"
    USER_WARNING = "Jupyter Rewind: {warning}. See `jupyter rewind doctor`."
