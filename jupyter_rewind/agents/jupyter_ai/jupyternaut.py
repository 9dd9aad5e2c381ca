"""Jupyternaut's memory: a LangGraph thread, which can be replaced exactly."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, Literal

from jupyter_ai_jupyternaut.jupyternaut.chat_models import ChatLiteLLM
from langchain.agents import AgentState
from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, StateGraph

from jupyter_rewind.agents.jupyter_ai.processes import ProcessTracker
from jupyter_rewind.agents.memory import PersonaMemory, Progress
from jupyter_rewind.compat.jupyternaut import resolve_model
from jupyter_rewind.compat.probes import create_unsupported_error, require_attributes
from jupyter_rewind.diagnostics.agents import CompatCode, MemoryCode
from jupyter_rewind.history.conversation import Memory, Message, ToolCall, as_told
from jupyter_rewind.history.tool_calls import classify_persona_call
from jupyter_rewind.history.turn_outcome import TurnOutcome

_INTERRUPTED_TOOL_RESULT = (
    "This call was stopped before it finished. It may have done part of its work."
)


class _TurnObserver(AsyncCallbackHandler):
    """LangChain awaits these callbacks, so a step is recorded before the agent continues."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.called_model = False
        self.processes = ProcessTracker()
        self._pending_calls: dict[uuid.UUID, ToolCall] = {}

    async def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self.called_model = True

    async def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: uuid.UUID, **kwargs: Any
    ) -> None:
        arguments = kwargs.get("inputs") or {}
        self._pending_calls[run_id] = classify_persona_call(serialized["name"], arguments)

    async def on_tool_end(self, output: Any, *, run_id: uuid.UUID, **kwargs: Any) -> None:
        await self.progress.step(self._pending_calls.pop(run_id))

    async def on_tool_error(
        self, error: BaseException, *, run_id: uuid.UUID, **kwargs: Any
    ) -> None:
        await self.progress.step(self._pending_calls.pop(run_id))

    async def on_chain_error(
        self, error: BaseException, *, parent_run_id: uuid.UUID | None = None, **kwargs: Any
    ) -> None:
        # Jupyternaut turns every error into a reply, so only this callback sees a failure.
        if parent_run_id is None:
            is_loop = isinstance(error, GraphRecursionError)
            self.progress.outcome = TurnOutcome.LOOP if is_loop else TurnOutcome.FAILED


_current_observer: ContextVar[_TurnObserver | None] = ContextVar("rewind_observer", default=None)
register_configure_hook(_current_observer, inheritable=True)


class JupyternautMemory(PersonaMemory):
    """The adapter for `JupyternautPersona`."""

    reports_steps = True

    def __init__(self, persona: Any) -> None:
        super().__init__(persona)
        self._observer: _TurnObserver | None = None
        self._uses_unknown_store = False

    async def read(self, before: Memory, turn: Sequence[Message]) -> Memory:
        observer, self._observer = self._observer, None
        state = await (await self._build_graph()).aget_state(self._thread_config)
        messages: list[BaseMessage] = state.values.get("messages", [])
        known = {message.id: message for message in before.messages}
        new = [message for message in messages if message.id not in known]
        if observer and observer.called_model and not new:
            self._uses_unknown_store = True
            self._check_supported()
        if observer and observer.progress.outcome != TurnOutcome.FINISHED:
            messages = [*messages, *_complete_interrupted_turn(new, turn)]
            await self._replace_messages(messages)
        return Memory(tuple(known.get(str(item.id)) or _from_native(item) for item in messages))

    async def write(self, memory: Memory) -> str:
        await self._replace_messages([_to_native(message) for message in memory.messages])
        return str(MemoryCode.MEMORY_REPLACED(persona=self.persona.name))

    async def ask(self, request: str) -> str | None:
        model_id, options = resolve_model(self.persona)
        if not model_id:
            return None
        response = await ChatLiteLLM(**options, model=model_id, streaming=True).ainvoke(request)
        return str(response.text)

    @asynccontextmanager
    async def watch(self, progress: Progress) -> AsyncIterator[None]:
        self._observer = observer = _TurnObserver(progress)
        token = _current_observer.set(observer)
        try:
            with observer.processes.track_subprocesses():
                yield
        finally:
            _current_observer.reset(token)

    async def stop(self, answer: asyncio.Task[None]) -> bool:
        observer = self._observer
        has_ended = await super().stop(answer)
        # Jupyternaut's shell tool leaves the command running when it is cancelled.
        return (observer is None or await observer.processes.kill_all()) and has_ended

    @property
    def _thread_config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self.persona.chat.get_id()}}

    def _check_supported(self) -> None:
        require_attributes(self.persona, "get_memory_store")
        if self._uses_unknown_store:
            raise create_unsupported_error(
                CompatCode.UNKNOWN_MEMORY_STORE(persona=self.persona.name)
            )

    async def _build_graph(self) -> Any:
        """Return a graph over the agent's state that needs no model and no tools."""
        self._check_supported()
        graph = StateGraph(AgentState).add_edge(START, "model")
        # With the agent's own nodes, the calls that finished before a stop keep their results.
        for node in ("model", "tools"):
            graph.add_node(node, lambda state: {})
        return graph.compile(checkpointer=await self.persona.get_memory_store())

    async def _replace_messages(self, messages: list[BaseMessage]) -> None:
        graph = await self._build_graph()
        # The SQLite store creates its tables on the first read.
        await graph.aget_state(self._thread_config)
        await graph.checkpointer.adelete_thread(self.persona.chat.get_id())
        if messages:
            await graph.aupdate_state(self._thread_config, {"messages": messages}, as_node="model")


def _complete_interrupted_turn(
    new: Sequence[BaseMessage], turn: Sequence[Message]
) -> list[BaseMessage]:
    """Return the messages that make an interrupted turn valid, and equal to the chat's text."""
    answered_ids = {message.tool_call_id for message in new if isinstance(message, ToolMessage)}
    replies = [message for message in new if isinstance(message, AIMessage)]
    missing: list[BaseMessage] = [] if new else [_to_native(message) for message in turn[:1]]
    missing += [
        ToolMessage(
            _INTERRUPTED_TOOL_RESULT, tool_call_id=call["id"], status="error", id=uuid.uuid4().hex
        )
        for reply in replies
        for call in reply.tool_calls
        if call["id"] not in answered_ids
    ]
    shown = "".join(message.content for message in turn[1:])
    recorded = "".join(reply.text for reply in replies)
    if shown.startswith(recorded) and (partial := shown.removeprefix(recorded).strip()):
        missing.append(AIMessage(partial, id=uuid.uuid4().hex))
    return missing


def _from_native(message: BaseMessage) -> Message:
    native = json.loads(json.dumps(message_to_dict(message), default=str))
    role: Literal["user", "tool", "assistant"] = "assistant"
    if isinstance(message, HumanMessage):
        role = "user"
    elif isinstance(message, ToolMessage):
        role = "tool"
    return Message(str(message.id), role, str(message.text), native=native)


def _to_native(message: Message) -> BaseMessage:
    if message.native is not None:
        return messages_from_dict([message.native])[0]
    message_type = HumanMessage if message.summary or message.role == "user" else AIMessage
    return message_type(as_told(message), id=message.id)
