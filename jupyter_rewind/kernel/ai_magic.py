"""Reports each prompt of Jupyter AI's `%%ai` to the server, and replaces the magic's history."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Optional

from IPython.core.getipython import get_ipython

Json = dict[str, Any]
AskServer = Callable[[str, float, Json], Optional[Json]]
"""Takes an event, a timeout in seconds and details. Returns the answer, or None on timeout."""

_PACKAGE = "jupyter_ai_magic_commands"
_ANSWER_TIMEOUT_SECONDS = 45


def intercept_prompts(shell: Any, ask_server: AskServer) -> None:
    """Route the prompts of the loaded `%%ai` through `ask_server`, and no earlier one."""
    magics = _find_magics(shell)
    if magics is not None:
        magics.run_ai_cell = partial(_run_prompt, magics, ask_server)


def write_transcript(entries: list[Json]) -> bool:
    """Replace the history of `%%ai` by `entries`. Return False if the magic is not loaded."""
    magics = _find_magics(get_ipython())
    if magics is not None:
        magics.transcript = entries
    return magics is not None


def _find_magics(shell: Any) -> Any:
    magics = shell.magics_manager.registry.get("AiMagics")
    is_supported = (
        any(base.__module__.startswith(_PACKAGE) for base in type(magics).__mro__)
        and hasattr(magics, "run_ai_cell")
        and isinstance(getattr(magics, "transcript", None), list)
    )
    return magics if is_supported else None


def _run_prompt(magics: Any, ask_server: AskServer, args: Any, prompt: str) -> Any:
    _, is_persona, persona = args.model_id.rpartition("@")
    details = {
        "prompt": prompt,
        "persona": persona if is_persona else None,
        "entries": magics.transcript,
    }
    answer = ask_server("prompt", _ANSWER_TIMEOUT_SECONDS, details) or {}
    if answer.get("entries") is not None:
        magics.transcript = answer["entries"]
    # With `--eval` the prompt is code, and a persona does not get the transcript.
    notice = None if is_persona or getattr(args, "eval", False) else answer.get("notice")
    if notice:
        # The magic expands the prompt with `str.format_map`.
        prompt += "\n\n" + notice.replace("{", "{{").replace("}", "}}")
    last_entry = magics.transcript[-1] if magics.transcript else None
    timeout = _ANSWER_TIMEOUT_SECONDS if answer else 0
    try:
        return type(magics).run_ai_cell(magics, args, prompt)
    except KeyboardInterrupt:
        timeout = 0  # A restore that interrupts the cell holds the lock that the answer needs.
        raise
    finally:
        has_reply = bool(magics.transcript) and magics.transcript[-1] is not last_entry
        reply_details = {
            "entries": magics.transcript,
            "is_synchronized": bool(answer),
            "reply": magics.transcript[-1]["content"] if has_reply else None,
            "has_delivered_notice": has_reply and bool(notice),
        }
        ask_server("reply", timeout, reply_details)
