"""Interception in Jupyter AI's persona manager, which has no hook that can delay a persona."""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from jupyter_rewind.compat.probes import require_attributes
from jupyter_rewind.diagnostics.server import ChatTurnCode

type MessageInterceptor = Callable[[Any], bool]
"""Returns whether it consumed the chat message."""


def get_chat_models(settings: dict[str, Any]) -> list[Any]:
    """Return the model of each open chat, from the web application's `settings`."""
    return list(settings.get("chats_by_id", {}).values())


def intercept_messages(
    serverapp: Any, create_interceptor: Callable[[Any], MessageInterceptor]
) -> None:
    """Subclass the configured manager class, so that each manager gets an interceptor."""
    for app in serverapp.extension_manager.extension_apps.get("jupyter_ai_persona_manager", ()):
        app.persona_manager_class = _create_subclass(app.persona_manager_class, create_interceptor)


def _create_subclass(base: Any, create_interceptor: Callable[[Any], MessageInterceptor]) -> Any:
    def initialize(manager: Any, *args: Any, **kwargs: Any) -> None:
        base.__init__(manager, *args, **kwargs)
        manager.rewind_interceptor = None
        try:
            require_attributes(base, "on_chat_message")
            for persona in manager.personas.values():
                require_attributes(persona, "cancel_response", "handle_uncaught_exception")
            manager.rewind_interceptor = create_interceptor(manager)
        except Exception as error:
            manager.log.exception("Rewind could not attach to a chat.")
            manager.send_system_message(str(ChatTurnCode.ATTACH_FAILED(error=error)))

    def on_chat_message(manager: Any, chat_id: str, message: Any) -> None:
        if not (manager.rewind_interceptor and manager.rewind_interceptor(message)):
            base.on_chat_message(manager, chat_id, message)

    # Jupyter AI looks up its configuration by the class name.
    members = {"__init__": initialize, "on_chat_message": on_chat_message}
    return type(base)(base.__name__, (base,), members)


def intercept_direct_messages(
    interceptor: Callable[[Any, Any, Callable[[Any], Awaitable[None]]], Awaitable[None]],
) -> None:
    """Route the messages of `api/ai/message` through `interceptor`, if Jupyter AI is loaded.

    It gets the persona, the message and the function that delivers a message. That endpoint
    ignores `persona_manager_class`, so its personas are those whose manager has no interceptor.
    """
    persona_class = getattr(sys.modules.get("jupyter_ai_persona_manager"), "BasePersona", None)
    if persona_class is None or not hasattr(persona_class, "on_message"):
        return
    original = getattr(persona_class.on_message, "__wrapped__", persona_class.on_message)

    @wraps(original)
    async def on_message(persona: Any, message: Any) -> None:
        if hasattr(persona.parent, "rewind_interceptor"):
            await original(persona, message)
        else:
            await interceptor(persona, message, partial(original, persona))

    persona_class.on_message = on_message


def is_signed_out(persona: Any) -> bool:
    """Return whether `persona` could not start because the user has not signed in."""
    return getattr(persona, "preparation_state", None) == "not_authed"


def has_taken_prompt(persona: Any) -> bool:
    """Return, right after `on_message`, whether `persona` had started and was signed in."""
    # An ACP agent can also refuse the prompt itself, and ask for a sign-in then.
    return getattr(persona, "preparation_state", "prepared") == "prepared" and not getattr(
        persona, "_was_initially_unauthenticated", False
    )


@contextmanager
def observe_errors(persona: Any, on_error: Callable[[], None]) -> Iterator[None]:
    """Call `on_error` for each error that `persona` handles during the block."""
    original_handler = persona.handle_uncaught_exception

    async def handle_exception(error: Exception) -> None:
        on_error()
        await original_handler(error)

    persona.handle_uncaught_exception = handle_exception
    try:
        yield
    finally:
        del persona.handle_uncaught_exception


@contextmanager
def intercept_response(
    persona: Any, on_stop: Callable[[], Awaitable[object]], on_error: Callable[[], None]
) -> Iterator[None]:
    """Route the stop button to `on_stop`, and call `on_error` for errors that `persona` handles."""
    persona.cancel_response = on_stop
    try:
        with observe_errors(persona, on_error):
            yield
    finally:
        del persona.cancel_response
