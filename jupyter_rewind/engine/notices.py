"""Notices, which tell an agent with its next prompt what differs from its memory."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from xxhash import xxh3_64_hexdigest

from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.history.records import Checkpoint, Thread
from jupyter_rewind.merge.changes import Change, ChangeKind, Skipped
from jupyter_rewind.merge.package_changes import PackageReport

INHERITED_WORK_NOTICE = (
    "[Rewind] The files and variables still hold the work of turns that were removed from this "
    "conversation; read them again before you rely on them."
)
_LESSON_PREFIX = "[Rewind] A note from an attempt that the user abandoned:"
_QUOTED_PROMPT = re.compile(r' \(prompt: ".*"\)')


def append_notice(thread: Thread, notice: str) -> Thread:
    """Return `thread` with the parts of `notice` that are new added to its pending one."""
    parts = dict.fromkeys([*_split_notice(thread.notice), *_split_notice(notice)])
    return replace(thread, notice="\n".join(parts))


def list_added_digests(old: str, new: str) -> list[str]:
    """Return a digest for each part of the notice `new` that `old` lacks."""
    old_parts = _split_notice(old)
    return [_compute_digest(part) for part in _split_notice(new) if part not in old_parts]


def remove_parts(notice: str, digests: Collection[str]) -> str:
    """Return `notice` without the parts that have one of `digests`."""
    return "\n".join(p for p in _split_notice(notice) if _compute_digest(p) not in digests)


def quote_prompt(checkpoint: Checkpoint, thread: str) -> str:
    """Return the prompt of a turn of `thread` in parentheses, and else an empty string."""
    is_own_turn = checkpoint.text and checkpoint.thread == thread
    return f' (prompt: "{checkpoint.prompt}")' if is_own_turn else ""


def format_operation_notice(
    action: str, changes: Sequence[Change], unrestored: Sequence[Skipped] = ()
) -> str:
    """Return the notice for code that changed while the conversation stayed.

    `action` is a verb phrase such as `reverted a turn`.
    """
    sentences = []
    if changes:
        sentences.append(
            "These are not as you remember; read them again before you rely on them: "
            f"{_format_unit_names(changes)}."
        )
    if unrestored:
        names = _format_unit_names(unrestored)
        sentences.append(f"These should have changed too, but did not: {names}.")
    return " ".join([f"[Rewind] The user {action}.", *sentences]) if sentences else ""


def format_changed_notice(items: Sequence[Change | Skipped]) -> str:
    """Return the notice for code that stayed when the conversation was restored."""
    if not items:
        return ""
    return (
        "[Rewind] These have changed since this point of the conversation, so they are not as you "
        f"remember; read them again before you rely on them: {_format_unit_names(items)}."
    )


def format_package_notice(report: PackageReport) -> str:
    """Return the notice for packages that an operation left as they are."""
    if not report.commands:
        return ""
    summaries = format_list(change.summary for change in report.changes)
    return (
        f"[Rewind] Packages were not restored: {summaries}. If the user wants them as they were, "
        f"this does it: {' && '.join(report.commands)}"
    )


def format_copy_notice(old: str, new: str) -> str:
    """Return the notice for a fork whose project was copied from directory `old` to `new`."""
    return (
        f"[Rewind] This conversation now has its own copy of the project, in {new}. Work only on "
        f"the files there; the paths that you used so far, in {old}, are another conversation's."
    )


def format_lesson_notice(text: str | None) -> str:
    """Return the notice that carries a lesson."""
    return f"{_LESSON_PREFIX} {text}" if text else ""


def remove_lessons(notice: str) -> str:
    """Return `notice` without its lessons and quoted prompts, which hold text of earlier turns."""
    parts = (part for part in _split_notice(notice) if not part.startswith(_LESSON_PREFIX))
    return _QUOTED_PROMPT.sub("", "\n".join(parts))


def _split_notice(notice: str) -> list[str]:
    return re.split(r"\n(?=\[Rewind\])", notice) if notice else []


def _compute_digest(part: str) -> str:
    return xxh3_64_hexdigest(part.encode(errors="surrogatepass"))


def _format_unit_names(items: Sequence[Change | Skipped]) -> str:
    def format_name(item: Change | Skipped) -> str:
        is_variable = (
            item.kind == ChangeKind.VARIABLE if isinstance(item, Change) else bool(item.name)
        )
        return (
            f"variable {item.name} in {item.path}"
            if is_variable
            else f"{item.path} {item.name}".strip()
        )

    return format_list(map(format_name, items))
