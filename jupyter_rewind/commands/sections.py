"""Every command, in the order of the help."""

from typing import Any

from jupyter_rewind.commands import (
    bundles,
    cleanup,
    conversation,
    diff,
    doctor,
    inspection,
    log,
    mcp,
    restore,
    runs,
    setup,
    stale_cells,
    store,
)
from jupyter_rewind.commands.declaration import Command

SECTIONS: dict[str, tuple[Command[Any], ...]] = {
    "restore": (*restore.COMMANDS, *stale_cells.COMMANDS, *runs.COMMANDS),
    "inspect": (*log.COMMANDS, *diff.COMMANDS, *inspection.COMMANDS),
    "threads": (*conversation.COMMANDS, *bundles.COMMANDS),
    "store": (*store.COMMANDS, *cleanup.COMMANDS),
    "setup": (*setup.COMMANDS, *mcp.COMMANDS, *doctor.COMMANDS),
}
