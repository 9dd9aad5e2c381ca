"""Private names of jupyter-ai-acp-client and of the ACP library."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jupyter_rewind.compat.probes import require_attributes

# The event loop handles a queued notification within a few iterations.
_DRAIN_ITERATION_COUNT = 10


class AcpInternals:
    """The session management of one `BaseAcpPersona`. Call `get_client` first: it is the probe."""

    def __init__(self, persona: Any) -> None:
        self._persona = persona
        if load := getattr(persona, "_load_session", None):
            persona._load_session = lambda client, session_id: load(
                _patch_client(client), session_id
            )

    def set_environment_variable(self, name: str, value: str) -> None:
        """Set a variable for the agent's process, if it has not started yet. POSIX only."""
        if hasattr(self._persona, "_executable"):
            self._persona._executable = ["env", f"{name}={value}", *self._persona._executable]

    async def get_client(self) -> Any:
        """Start the persona if needed, and return its client."""
        require_attributes(
            self._persona,
            *("_ensure_prepared", "_create_session", "_record_new_session", "_load_session"),
            *("_notebook_guidance_sent", "_pending_session_recovery_context"),
        )
        # Other callers await the same start-up, so stopping a turn must not cancel it.
        await asyncio.shield(self._persona._ensure_prepared())
        client = await self._persona.get_client()
        require_attributes(client, "_load_session_rpc", "_get_mcp_servers", "_terminal_manager")
        return _patch_client(client)

    def has_lost_session(self) -> bool:
        """Return whether Jupyter AI failed to load the session, and will replay the chat."""
        return bool(self._persona._pending_session_recovery_context)

    def cancel_recovery(self) -> None:
        """Stop Jupyter AI from replaying the chat with the next prompt."""
        self._persona._pending_session_recovery_context = False

    def resend_notebook_guidance(self) -> None:
        """Have the next prompt carry the instructions that start every session."""
        self._persona._notebook_guidance_sent = False

    async def get_mcp_servers(self, client: Any) -> Any:
        """Return the MCP servers that a session of this persona gets."""
        return await client._get_mcp_servers(self._persona)

    async def create_session(self, client: Any) -> None:
        """Switch the persona to a new, empty session."""
        await self._persona._create_session(client)

    async def switch_session(self, client: Any, session_id: str) -> None:
        """Switch the persona to an existing session, and store its id in the chat."""
        await self._persona._load_session(client, session_id)
        self._persona._record_new_session(session_id)

    async def kill_terminals(self, client: Any) -> None:
        """End the commands that the current session started through the client."""
        await client._terminal_manager.cleanup_session(await self._persona.get_session_id())


def intercept_sign_in(persona: Any, on_sign_in: Callable[[], bool]) -> None:
    """Keep the prompt that an ACP `persona` sends itself after a sign-in inside a turn.

    When a new session would send it, `on_sign_in` is called instead. If that returns True, the
    persona's next message sends it. It then quotes that message, which has the transcript and the
    notice, in place of the chat, which has Rewind's commands too. Idempotent.
    """
    names = ("_resume_after_auth", "_build_history_context", "_was_initially_unauthenticated")
    if not all(hasattr(persona, name) for name in names) or names[0] in vars(persona):
        return
    send_prompt = persona._resume_after_auth

    async def resume(*args: Any) -> None:
        message = persona.processing_message
        if message is None or asyncio.current_task() is persona._client_session_future:
            persona._was_initially_unauthenticated = on_sign_in()
            return
        persona._build_history_context = lambda **_: message.body
        try:
            await send_prompt(*args)
        finally:
            del persona._build_history_context

    persona._resume_after_auth = resume


@contextmanager
def observe_messages(connection: Any, observer: Callable[[Any], None]) -> Iterator[None]:
    """Call `observer` with each JSON-RPC message of an ACP connection during the block."""
    require_attributes(connection, "_conn")
    require_attributes(connection._conn, "_observers")
    observers = connection._conn._observers
    observers.append(observer)
    try:
        yield
    finally:
        observers.remove(observer)


def _patch_client(client: Any) -> Any:
    """Make `client` drain a session's replay before it counts the session as loaded.

    It treats notifications that are still queued as new replies, so rewound ones would reappear.
    """
    if "_load_session_rpc" not in vars(client) and hasattr(client, "_load_session_rpc"):
        load = client._load_session_rpc

        async def load_and_drain(*args: Any) -> Any:
            response = await load(*args)
            for _ in range(_DRAIN_ITERATION_COUNT):
                await asyncio.sleep(0)
            return response

        client._load_session_rpc = load_and_drain
    return client
