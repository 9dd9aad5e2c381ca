"""The paths that a scan did not store, as results list them."""

from jupyter_rewind.engine.snapshots.recorder import ScanStatus
from jupyter_rewind.history.skipped_entries import SKIP_REASONS
from jupyter_rewind.merge.changes import Skipped


def list_skipped_paths(scan: ScanStatus) -> list[Skipped]:
    """Return the paths that the last scan did not store."""
    reasons = sorted(scan.skip_reasons.copy().items())
    return [Skipped(path, SKIP_REASONS[reason]) for path, reason in reasons]
