"""Classifying a thread by its name."""

from enum import StrEnum, auto

AUTO_THREAD = "auto"
CHAT_SUFFIX = ".chat"
TERMINAL_AGENT_NAMES = ("claude", "codex", "gemini", "copilot", "cursor", "opencode")


class ThreadKind(StrEnum):
    """The source of a thread's turns."""

    CHAT = auto()
    """A Jupyter AI chat, named by its path."""
    TERMINAL = auto()
    """A terminal agent's session, named like `claude:2531847d`."""
    AUTO = auto()
    """Edits by agents that announce no prompt."""
    AI_MAGIC = "%%ai"
    """The `%%ai` cells of one notebook. The value is the name's prefix, as for the next."""
    NOTEBOOK_INTELLIGENCE = "notebook-intelligence"
    OTHER = auto()


def get_thread_kind(name: str) -> ThreadKind:
    """Return the kind of the thread called `name`."""
    if name.endswith(CHAT_SUFFIX):
        return ThreadKind.CHAT
    agent, colon, _ = name.partition(":")
    if colon and agent in TERMINAL_AGENT_NAMES:
        return ThreadKind.TERMINAL
    if agent in (ThreadKind.AI_MAGIC, ThreadKind.NOTEBOOK_INTELLIGENCE):
        return ThreadKind(agent)
    return ThreadKind.AUTO if name == AUTO_THREAD else ThreadKind.OTHER
