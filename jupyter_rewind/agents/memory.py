"""Reading and restoring the memory of a Jupyter AI persona. Persona authors subclass this."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from jupyter_rewind.diagnostics.agents import MemoryCode
from jupyter_rewind.history.conversation import Memory, Message, ToolCall, as_told
from jupyter_rewind.history.turn_outcome import TurnOutcome

ENTRY_POINT_GROUP = "jupyter_rewind.memory"
_CANCEL_TIMEOUT_SECONDS = 5


@dataclass
class Progress:
    """Receives a turn's tool calls and outcome while the persona answers."""

    step: Callable[[ToolCall], Awaitable[None]]
    """Await this after each tool call."""
    outcome: TurnOutcome = TurnOutcome.FINISHED


class PersonaMemory:
    """One persona's memory in one chat. A subclass must implement only `write`."""

    lasting = False
    """Whether the memory outlives the persona object. If not, reopening the chat rewrites it."""

    reports_steps = False
    """Whether `watch` reports every tool call. If not, calls to Jupyter's MCP server are steps."""

    def __init__(self, persona: Any) -> None:
        self.persona = persona
        self.prompt_prefix = ""
        """Text that is prepended to the next prompt."""

    async def read(self, before: Memory, turn: Sequence[Message]) -> Memory:
        """Return the memory after a turn, given the memory `before` it and its chat messages."""
        return Memory((*before.messages, *turn))

    async def write(self, memory: Memory) -> str:
        """Replace the persona's memory, and return a sentence that tells the user how."""
        raise NotImplementedError

    async def holds(self, memory: Memory) -> bool:
        """Return whether the persona still has `memory`, the last one read or written."""
        return True

    async def ask(self, request: str) -> str | None:
        """Answer `request` with no tools and no change to the memory, or return None."""
        return None

    @asynccontextmanager
    async def watch(self, progress: Progress) -> AsyncIterator[None]:
        """Report to `progress` while the block runs the persona's answer to one prompt."""
        yield
        self.prompt_prefix = ""

    async def stop(self, answer: asyncio.Task[None]) -> bool:
        """Stop `answer` and the work that it started, and return whether all of it has ended."""
        # During a turn, `cancel_response` of the instance is redirected to this method.
        await type(self.persona).cancel_response(self.persona)
        return await cancel_task(answer)


class RestartedMemory(PersonaMemory):
    """The fallback adapter, which creates a new persona object and sends it the transcript."""

    # A persona that loses its memory when its chat closes is refilled only after a restore.
    lasting = True
    _has_history = False

    async def read(self, before: Memory, turn: Sequence[Message]) -> Memory:
        self._has_history = True
        return await super().read(before, turn)

    async def write(self, memory: Memory) -> str:
        if self._has_history:
            old, manager = self.persona, self.persona.parent
            await old.shutdown()
            self.persona = manager.personas[old.id] = type(old)(parent=manager, chat=old.chat)
            self._has_history = False
        self.prompt_prefix = format_transcript(memory.messages)
        return str(MemoryCode.PERSONA_RESTARTED(persona=self.persona.name))


def create_memory_adapter(persona: Any) -> PersonaMemory:
    """Load the entry point named `package.Class` for the persona's class or its nearest base."""
    registered = entry_points(group=ENTRY_POINT_GROUP)
    for base in type(persona).__mro__:
        name = f"{base.__module__.partition('.')[0]}.{base.__name__}"
        if name in registered.names:
            adapter: PersonaMemory = registered[name].load()(persona)
            return adapter
    return RestartedMemory(persona)


async def cancel_task(task: asyncio.Task[None]) -> bool:
    """Cancel `task`, and return whether it ended within the timeout."""
    task.cancel()
    await asyncio.wait([task], timeout=_CANCEL_TIMEOUT_SECONDS)
    return task.done()


def format_transcript(messages: Sequence[Message]) -> str:
    """Return `messages` as a prompt prefix, for an agent whose history cannot be truncated."""
    if not messages:
        return ""
    elements = (f"<{message.role}>\n{as_told(message)}\n</{message.role}>" for message in messages)
    return (
        "Our conversation so far is below. It is history: act only on what follows it.\n"
        f"<conversation>\n{'\n'.join(elements)}\n</conversation>"
    )
