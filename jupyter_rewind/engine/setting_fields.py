"""The name, type, default and range of each setting."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jupyter_core.paths import jupyter_data_dir

_GB = 10**9


def _declare_setting(default: object, help: str, **constraints: float) -> Any:
    return field(default=default, metadata={"help": help, **constraints})


@dataclass
class SettingFields:
    """The settings of the store, retention and capture."""

    store_dir: str = field(
        default_factory=lambda: os.path.join(jupyter_data_dir(), "rewind"),
        metadata={"help": "The directory that holds one store for each workspace."},
    )
    max_file_bytes: int = _declare_setting(2 * _GB, "Larger files are named but not stored.", min=0)
    max_files: int = _declare_setting(
        500_000, "Past this file count, only notebooks are added.", min=0
    )
    max_checkpoints: int = _declare_setting(
        1000, "The checkpoint count kept for each thread.", min=1
    )
    max_days: float = _declare_setting(
        90.0, "How long a thread is kept after its last checkpoint.", min=0
    )
    quota_bytes: int = _declare_setting(
        10 * _GB, "The maximum size of one workspace's store.", min=0
    )
    quota_share: float = _declare_setting(
        0.2, "The maximum share of free disk space for a store.", min=0
    )
    min_free_bytes: int = _declare_setting(_GB, "Disk space that is left free.", min=0)
    network: bool | None = _declare_setting(
        None, "Use neither WAL nor inotify. By default, only on a network disk."
    )
    git_branch: bool = _declare_setting(False, "Commit each turn to its thread's own git branch.")
    auto_turns: bool = _declare_setting(True, "Record turns of agents that announce no prompt.")
    auto_quiet_seconds: float = _declare_setting(
        10.0, "The idle time that ends an unannounced turn.", min=0
    )
    record_runs: bool = _declare_setting(
        True, "Record a checkpoint for each cell that the user runs."
    )
    max_runs: int = _declare_setting(100, "The run checkpoint count kept for each notebook.", min=1)
    summarizer: Callable[[str], str | None] | None = field(
        default=None,
        metadata={
            "help": "Given a request as text, returns a summary. "
            "For threads whose agent can't write one."
        },
    )
