"""What a hook prints, in the form that each agent reads."""

import json

lazy from jupyter_rewind.diagnostics.agents import HookSettingsCode
lazy from jupyter_rewind.diagnostics.core import Diagnostic

_CURSOR_CONTEXT_EVENTS = ("sessionStart", "beforeSubmitPrompt", "postToolUse")
_EVENTS_WITHOUT_OUTPUT = ("StopFailure", "Interrupt")


def format_context(agent: str, event: str, context: str) -> str:
    """Return the output that adds `context` to the model's input."""
    if agent == "cursor":
        return json.dumps({"continue": True, "additional_context": context})
    output = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
    # Copilot CLI reads only the top level, and VS Code only `hookSpecificOutput`.
    return json.dumps({**output, "additionalContext": context} if agent == "copilot" else output)


def can_show_warning(agent: str, event: str) -> bool:
    """Return whether the output of `event`, which is empty if unknown, can reach the user."""
    if agent == "cursor" and event:
        return event in _CURSOR_CONTEXT_EVENTS
    return event not in _EVENTS_WITHOUT_OUTPUT


def format_warning(agent: str, warning: Diagnostic) -> str:
    """Return the output that shows `warning` to the user, and blocks nothing."""
    if agent == "cursor":
        # Cursor shows a hook's message only if the hook blocks the prompt.
        return format_context(agent, "", format_relayed_warning(warning))
    message = str(HookSettingsCode.USER_WARNING(warning=warning))
    # Copilot CLI shows only progress lines, and VS Code only `systemMessage`.
    progress = {"type": "progress", "message": message} if agent == "copilot" else {}
    return json.dumps({"systemMessage": message, **progress})


def format_relayed_warning(warning: Diagnostic) -> str:
    """Return context that asks the model to pass `warning` on to the user."""
    message = HookSettingsCode.USER_WARNING(warning=warning)
    return f"[Rewind] Begin your next reply by telling the user this: {message}"
