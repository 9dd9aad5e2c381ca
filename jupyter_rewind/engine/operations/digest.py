"""Formatting messages for a model, and summarizing them without one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.history.conversation import Message

_BASE64_PATTERN = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+|[A-Za-z0-9+/]{400,}={0,2}")
_MAX_QUOTE_LENGTH = 500
_MAX_FOCUS_LINE_COUNT = 5


class TurnDigest(NamedTuple):
    """A turn's prompt, the units that it changed, and the cell errors that it caused."""

    prompt_id: str | None
    prompt: str
    changes: Sequence[object] = ()
    errors: Sequence[str] = ()


def format_model_request(instructions: str, messages: Sequence[Message]) -> str:
    """Return `instructions` followed by a transcript of `messages` without images."""
    transcript = "\n\n".join(f"{m.role}: {_strip_images(m.content)}" for m in messages)
    return f"{instructions}\n\n<conversation>\n{transcript}\n</conversation>"


def format_digest(
    messages: Sequence[Message], turns: Sequence[TurnDigest], focus: str | None = None
) -> str:
    """Return the prompts, their effects, the reply lines that match `focus`, and the last reply."""
    lines = ["Digest, made without a model.", *([f"Focus: {focus}"] if focus else [])]
    lines += [f"Earlier: {message.content}" for message in messages if message.summary]
    # A fork has no checkpoints for the prompts that it inherited.
    recorded_ids = {turn.prompt_id for turn in turns}
    prompts = (message for message in messages if message.role == "user" and not message.summary)
    inherited = [TurnDigest(m.id, m.content) for m in prompts if m.id not in recorded_ids]
    for turn in (*inherited, *turns):
        lines.append(f"- Asked: {_format_quote(turn.prompt)}")
        lines += [f"  - Changed: {format_list(turn.changes)}"] if turn.changes else []
        lines += [f"  - Error: {error}" for error in turn.errors]
    replies = [message.content for message in messages if message.role == "assistant"]
    if focus:
        keywords = re.findall(r"\w{4,}|\d+", focus.casefold()) or [focus.casefold()]
        reply_lines = dict.fromkeys(line for reply in replies for line in reply.splitlines())
        matches = [line for line in reply_lines if any(k in line.casefold() for k in keywords)]
        lines += [f"- On the focus: {_format_quote(m)}" for m in matches[-_MAX_FOCUS_LINE_COUNT:]]
    if replies:
        lines.append(f"- Last reply: {_format_quote(replies[-1])}")
    return "\n".join(lines)


def _strip_images(text: str) -> str:
    return _BASE64_PATTERN.sub("[image]", text)


def _format_quote(text: str) -> str:
    line = " ".join(_strip_images(text).split())
    return line if len(line) <= _MAX_QUOTE_LENGTH else line[:_MAX_QUOTE_LENGTH] + "…"
