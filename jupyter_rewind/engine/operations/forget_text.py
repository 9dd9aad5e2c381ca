"""Permanently erasing a text from the history of a workspace, and of the related ones."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jupyter_rewind.api.requests import ForgetTextRequest
from jupyter_rewind.api.results import CollectionResult
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.forgetting import ForgetTextCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.diagnostics.operations import ForgetCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations import gc
from jupyter_rewind.engine.operations.access import stop_threads
from jupyter_rewind.engine.operations.forget_preview import measure_deletion
from jupyter_rewind.engine.operations.text_eraser import (
    MIN_TEXT_LENGTH,
    Findings,
    RecordMasker,
    TextEraser,
)
from jupyter_rewind.engine.related_stores import (
    list_related_roots,
    open_related_workspace,
    recover_workspaces,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import UsageError
from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.redaction import MASK, TextPattern
from jupyter_rewind.history.text_search import StoredTextSearch
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind

MAX_TEXT_LENGTH = 10_000
_SPOOL_BLOCK_BYTES = 8 << 20


def forget_text(workspace: Workspace, request: ForgetTextRequest) -> CollectionResult:
    """Erase the text here, in overlapping workspaces and in forks, and report what remains."""
    pattern, roots = _create_pattern(request.text), list_related_roots(workspace)
    recover_workspaces(workspace, roots)
    freed_bytes, notes = _forget_in_store(workspace, pattern, request)
    for root in roots:
        with open_related_workspace(workspace, root) as related:
            notes += _forget_in_store(related, pattern, request)[1]
    diagnostics = *(notes or [ForgetTextCode.NOT_FOUND()]), ForgetTextCode.OUT_OF_REACH()
    return CollectionResult(0, freed_bytes, diagnostics, request.dry_run)


def _create_pattern(text: str) -> TextPattern:
    text = text.removeprefix("\ufeff").strip()
    if not MIN_TEXT_LENGTH <= len(text) <= MAX_TEXT_LENGTH:
        limits = {"minimum": MIN_TEXT_LENGTH, "maximum": f"{MAX_TEXT_LENGTH:,}"}
        raise UsageError(ForgetTextCode.LENGTH_INVALID(**limits, length=f"{len(text):,}"))
    if "\0" in text or text in MASK or text.encode(errors="replace").decode() != text:
        raise UsageError(ForgetTextCode.TEXT_INVALID(mask=MASK))
    return TextPattern(text)


def _forget_in_store(
    workspace: Workspace, pattern: TextPattern, request: ForgetTextRequest
) -> tuple[int, list[Diagnostic]]:
    """Return the bytes that were freed, and the notes."""
    masker, store, findings = RecordMasker(pattern), workspace.store, Findings()

    def erase_text(locked: LockedWorkspace) -> None:
        nonlocal findings
        findings = TextEraser(locked, pattern).erase_text()

    chats = _find_masked_chats(workspace, masker)
    if request.dry_run:
        with workspace.lock() as locked:
            _capture_live_state(locked)
            freed_bytes = measure_deletion(workspace, erase_text)
    else:
        with stop_threads(workspace, chats, confirm=request.confirm) as (locked, _):
            _capture_live_state(locked)
            initial_size = store.get_total_size()
            for name, conversation in _find_masked_chats(locked, masker).items():
                if name in chats:
                    locked.backends.chats.write_conversation(name, conversation, None)
            with store.transaction():
                erase_text(locked)
                locked.records.counters.put(gc.WIPE_PENDING_COUNTER, 1)
                # After a crash, a stat cache must not find a chunk that has the text.
                gc.sweep_unreachable(locked, keeps_pending=False)
            _remove_spool_files(locked, pattern)
            # Otherwise the next turn would seem to have changed the files that are now left out.
            _capture_live_state(locked)
        gc.reclaim_space(workspace, wipe=True)
        freed_bytes = max(0, initial_size - store.get_total_size())
    findings.threads.update(map(masker.mask_string, chats))
    root = masker.mask_string(str(workspace.root))
    return freed_bytes, list(_iter_notes(workspace, root, findings, request.dry_run))


def _capture_live_state(locked: LockedWorkspace) -> None:
    """Record a snapshot, in which the search finds what still has the text, and in what form."""
    if locked.root.is_dir():
        locked.recorder.capture_snapshot(full=True)


def _find_masked_chats(history: HistoryReader, masker: RecordMasker) -> dict[str, Conversation]:
    """Return the masked conversation of each chat whose messages or memory have the text."""
    threads = history.records.threads.get_all()
    names = [name for name in threads if get_thread_kind(name) == ThreadKind.CHAT]
    existing = history.backends.chats.read_messages(names)
    current = {name: history.read_conversation(threads[name]) for name in existing}
    masked = {name: masker.mask_conversation(old) for name, old in current.items()}
    return {name: new for name, new in masked.items() if new != current[name]}


def _remove_spool_files(history: HistoryReader, pattern: TextPattern) -> None:
    """Remove the kernels' packs that have the text, such as those that a crash left behind."""
    search = StoredTextSearch(history.objects.contents, pattern)
    for path in history.store.directory.glob("spool/*"):
        with suppress(FileNotFoundError):
            if any(map(search.search_data, _iter_blocks(path, pattern.max_match_bytes))):
                path.unlink()


def _iter_blocks(path: Path, overlap: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        tail = b""
        while block := file.read(_SPOOL_BLOCK_BYTES):
            yield tail + block
            tail = block[-overlap:]


def _iter_notes(
    history: HistoryReader, root: str, findings: Findings, is_dry_run: bool
) -> Iterator[Diagnostic]:
    groups = {
        ForgetTextCode.FILES: findings.paths,
        ForgetTextCode.VARIABLES: findings.variables,
        ForgetTextCode.CONVERSATIONS: findings.threads,
    }
    locations = [str(code(names=format_list(sorted(n)))) for code, n in groups.items() if n]
    if findings.record_count:
        locations.append(format_count(findings.record_count, "other record"))
    if not locations:
        return
    code = ForgetTextCode.TO_REMOVE if is_dry_run else ForgetTextCode.REMOVED
    yield code(root=root, locations="; ".join(locations))
    if findings.dropped_names:
        yield ForgetTextCode.VERSIONS_DROPPED(names=format_list(sorted(findings.dropped_names)))
    if findings.live_names and history.root.is_dir():
        names = format_list(sorted(findings.live_names))
        yield ForgetTextCode.STILL_PRESENT(root=root, names=names)
    for record in history.records.branches.get_all().values():
        if record.written:
            yield ForgetCode.COPY_ON_BRANCH(branch=record.branch)
