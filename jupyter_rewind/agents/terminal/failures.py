"""The log of hook failures, which is outside the stores since a hook may not reach one."""

import json
import time
from contextlib import suppress
from pathlib import Path

from jupyter_core.paths import jupyter_runtime_dir

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.storage.durable_io import replace_file

_MAX_FAILURE_COUNT = 20
_MAX_WARNING_COUNT = 200
_LOG_NAME, _WARNINGS_NAME = "rewind-hook-failures.json", "rewind-hook-warnings.json"


def record_hook_failure(directory: str, failure: Diagnostic, *, once: bool = False) -> None:
    """Log `failure`. It replaces an equal earlier entry or, with `once`, is then dropped."""
    entries, key = _read_entries(_LOG_NAME, 3), [directory, str(failure)]
    others = [entry for entry in entries if entry[1:] != key]
    if once and others != entries:
        return
    entries = [*others, [time.strftime("%Y-%m-%d %H:%M:%S"), *key]][-_MAX_FAILURE_COUNT:]
    _write_entries(_LOG_NAME, entries)


def claim_warning(scope: str, warning: Diagnostic) -> bool:
    """Return whether `scope`, a session, has not shown a warning with this cause, and mark it."""
    cause = warning.arguments.get("error", warning)
    # The arguments of a cause, such as a temporary path, can differ each time.
    kind = cause.code if isinstance(cause, Diagnostic) else warning.code
    entries, key = _read_entries(_WARNINGS_NAME, 2), [scope, kind]
    if key in entries:
        return False
    with suppress(OSError):
        _write_entries(_WARNINGS_NAME, [*entries, key][-_MAX_WARNING_COUNT:])
    return True


def list_hook_failures(root: Path) -> list[str]:
    """Return the timestamp and message of each failure in a directory below `root`."""
    return [
        f"{timestamp} {message}"
        for timestamp, directory, message in _read_entries(_LOG_NAME, 3)
        if Path(directory).is_relative_to(root)
    ]


def _read_entries(name: str, field_count: int) -> list[list[str]]:
    with suppress(OSError, ValueError, TypeError):
        entries = json.loads(Path(jupyter_runtime_dir(), name).read_bytes())
        return [list(map(str, entry)) for entry in entries if len(entry) == field_count]
    return []


def _write_entries(name: str, entries: list[list[str]]) -> None:
    path = Path(jupyter_runtime_dir(), name)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    replace_file(path, json.dumps(entries).encode(), durable=False)
