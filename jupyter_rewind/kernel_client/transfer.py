"""Transferring variables between a kernel and the store."""

import base64
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from traitlets import Float, Int, List, Unicode
from traitlets.config import Configurable

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.kernel import KernelCode
from jupyter_rewind.errors import DamagedError, RewindError
from jupyter_rewind.history.namespace import Namespace, OpenDatabases, Variable
from jupyter_rewind.kernel.process_state import DIRECTORY, PATH
from jupyter_rewind.storage.durable_io import open_private
lazy from jupyter_rewind.storage.chunk_store import ChunkStore
lazy from jupyter_rewind.storage.forgotten_texts import ForgottenTexts

# A gateway accepts messages of up to 10 MB, and base64 adds a third.
_BATCH_BYTES = 4 << 20
# A smaller capture is copied into the store, which saves a pack and its syncs.
_MIN_PACK_BYTES = 1 << 20
_SPOOL_EXPIRY_SECONDS = 3600


class KernelError(RewindError):
    """A kernel request failed. The diagnostic is a clause that gives the reason."""


class KernelUnavailableError(KernelError):
    """A notebook has no kernel that can take a query now, so none was sent."""


@dataclass(frozen=True)
class CaptureLimits:
    """The values of `RewindKernels`, as they are sent to a kernel."""

    max_bytes: int = 2 << 30
    max_seconds: float = 5.0
    exclude: tuple[str, ...] = ()


class RewindKernels(Configurable):
    """Limits on the variables that a checkpoint captures from each kernel."""

    max_bytes = Int(
        CaptureLimits.max_bytes, min=0, help="The maximum bytes to capture, smallest first."
    ).tag(config=True)
    max_seconds = Float(
        CaptureLimits.max_seconds, min=0, help="The maximum seconds that a capture may take."
    ).tag(config=True)
    exclude = List(
        Unicode(), help="Variables never to store, as names or patterns like `raw_*`."
    ).tag(config=True)

    @property
    def limits(self) -> CaptureLimits:
        """The configured limits."""
        return CaptureLimits(self.max_bytes, self.max_seconds, tuple(self.exclude))


@dataclass(frozen=True)
class KernelRequest:
    """An operation of the kernel's service, with its arguments."""

    op: str
    args: dict[str, Any]
    pack: Path | None = None
    """The spool file that receives the chunks of a capture."""

    def append_to_pack(self, data: bytes) -> None:
        """Append chunk `data` from a kernel that cannot write `pack` itself."""
        assert self.pack
        # `_import_pack` detects a truncated pack.
        with suppress(OSError), open(self.pack, "ab", opener=open_private) as file:
            file.write(data)


@dataclass(frozen=True)
class KernelQuery:
    """A call of a function in `kernel/` on stored variables. Its result must be JSON."""

    function: str
    """`MODULE.FUNCTION`. It gets a `StoredVariables` for each of `inputs`, then `args` by name."""
    inputs: Sequence[tuple[Namespace, Collection[str]]]
    """Namespaces, each with the names that the function may load from it."""
    args: dict[str, Any] = field(default_factory=dict)


type RequestSender = Callable[[KernelRequest], Any]


def create_resolved_future(namespace: Namespace) -> Future[Namespace]:
    """Return a future whose result is `namespace`."""
    future: Future[Namespace] = Future()
    future.set_result(namespace)
    return future


def get_unstored_reason(variable: Variable) -> Diagnostic:
    """Return why `variable`, which has no group, cannot be loaded."""
    if variable.reason:
        return EngineCode.TEXT(text=variable.reason)
    return KernelCode.VARIABLE_NOT_STORED()


def _describe_input(namespace: Namespace, names: Collection[str]) -> dict[str, Any]:
    """Return the arguments of the kernel's `StoredVariables`."""
    variables = namespace.variables
    directory = variables.get(DIRECTORY)
    return {
        "groups": {
            name: variables[name].group
            for name in (*names, PATH)
            if name in variables and variables[name].group
        },
        "directory": directory.summary if directory else None,
    }


class VariableTransfer:
    """The store's end of captures and restores, for one kernel process."""

    def __init__(
        self, store: ChunkStore, limits: CaptureLimits, *, shared_disk: bool = True
    ) -> None:
        self._store, self._limits, self._shared_disk = store, limits, shared_disk
        self._spool_directory = store.directory / "spool"
        self._forgotten_texts = ForgottenTexts(store.database)
        self._epoch: int | None = None
        self._capabilities: dict[str, Any] = {}
        """The last reply to `describe`, which the reply to a capture also includes."""
        self._provide_lock = threading.Lock()
        self._spool_directory.mkdir(0o700, exist_ok=True)
        for path in self._spool_directory.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _SPOOL_EXPIRY_SECONDS:
                    path.unlink()

    def create_capture_request(self, *, cheap: bool = False) -> KernelRequest:
        """Return a capture request. Pass the kernel's reply to `store_capture`."""
        pack = self._create_spool_file()
        # The kernel omits chunks that it has already sent, unless the store may have lost some.
        forget, self._epoch = self._epoch != self._store.epoch, self._store.epoch
        args = {"limits": asdict(self._limits), "cheap": cheap, "forget": forget}
        args["pack"] = str(pack) if self._shared_disk else None
        args["forgotten_texts"] = self._forgotten_texts.list_fingerprints()
        return KernelRequest("capture", args, pack)

    def store_capture(
        self, request: KernelRequest, get_reply: Callable[[], Any], send_request: RequestSender
    ) -> Namespace:
        """Store the reply to `request`. Capture once more if the store lacks one of its chunks."""
        namespace = self._read_capture(request, get_reply)
        if not self._has_missing_chunks(namespace):
            return namespace
        self._epoch = None
        retry = self.create_capture_request()
        namespace = self._read_capture(retry, lambda: send_request(retry))
        if self._has_missing_chunks(namespace):
            raise KernelError(KernelCode.CHUNKS_COLLECTED())
        return namespace

    def restore_variables(
        self, send_request: RequestSender, target: Namespace, names: Sequence[str]
    ) -> dict[str, Diagnostic]:
        """Set `names` to their values in `target`. Return the reason for each that failed."""
        groups: dict[str, dict[str, Any]] = {}
        failures, removed_names = {}, []
        for name in names:
            variable = target.variables.get(name)
            if variable is None:
                removed_names.append(name)
            elif variable.group is None:
                failures[name] = get_unstored_reason(variable)
            else:
                group = groups.setdefault(variable.group, {"value": variable.value, "names": []})
                group["names"].append(name)
        refs = {ref for key in groups for ref in target.groups[key]}
        try:
            with self._provide_chunks(send_request, refs) as args:
                args |= {"groups": groups, "remove": removed_names, "limits": asdict(self._limits)}
                reasons = send_request(KernelRequest("apply", args))
        except KernelError as error:
            return dict.fromkeys(names, error.diagnostic)
        except OSError as error:
            return dict.fromkeys(names, EngineCode.TEXT(text=error))
        return failures | {name: EngineCode.TEXT(text=text) for name, text in reasons.items()}

    def run_query(self, send_request: RequestSender, query: KernelQuery) -> Any:
        """Return the result of `query`. Raise `KernelError` if its function raises."""
        inputs = [_describe_input(namespace, names) for namespace, names in query.inputs]
        refs = {
            ref
            for (namespace, _), description in zip(query.inputs, inputs, strict=True)
            for group in description["groups"].values()
            for ref in namespace.groups[group]
        }
        with self._provide_chunks(send_request, refs) as args:
            args |= {"function": query.function, "inputs": inputs, "args": query.args}
            reply = send_request(KernelRequest("query", args))
        if "error" in reply:
            raise KernelError(EngineCode.TEXT(text=reply["error"]))
        return reply["result"]

    def reload_modules(
        self, send_request: RequestSender, path: str, files: Mapping[str, str]
    ) -> list[Diagnostic]:
        """Reload the modules in `files`, which maps names to absolute paths, and return notes."""
        outcomes = send_request(KernelRequest("reload", {"files": dict(files)}))
        return [
            KernelCode.MODULE_NOT_RELOADED(path=path, file=file, reason=reason)
            if reason
            else KernelCode.MODULE_RELOADED(path=path, file=file)
            for file, reason in outcomes.items()
        ]

    def _create_spool_file(self) -> Path:
        """Create an empty file. A kernel that can see it shares the store's file system."""
        path = self._spool_directory / f"{uuid.uuid4().hex}.pack"
        with suppress(OSError):  # A full disk fails the capture, not the prompt.
            path.touch(0o600)
        return path

    def _read_capture(self, request: KernelRequest, get_reply: Callable[[], Any]) -> Namespace:
        assert request.pack
        try:
            reply = get_reply()
            if "missing" in reply:
                return Namespace(missing=reply["missing"])
            if request.args["forgotten_texts"] != self._forgotten_texts.list_fingerprints():
                # A `forget --text` ran during the capture, whose chunks may hold that text.
                raise KernelError(KernelCode.CHUNKS_COLLECTED())
            self._capabilities = reply.get("capabilities", self._capabilities)
            self._import_pack(request.pack, [tuple(chunk) for chunk in reply["chunks"]])
        except BaseException:
            self._epoch = None
            raise
        finally:
            request.pack.unlink(missing_ok=True)
        return Namespace(
            process=reply["process"],
            variables={name: Variable(**fields) for name, fields in reply["variables"].items()},
            groups={group: tuple(refs) for group, refs in reply["groups"].items()},
            databases=msgspec.convert(reply.get("databases"), OpenDatabases | None),
            packages=tuple(reply.get("packages", ())),
            has_background_code=reply.get("has_background_code", False),
        )

    def _import_pack(self, pack: Path, chunks: list[tuple[str, int, int]]) -> None:
        if not chunks:
            return
        size = sum(length for _, _, length in chunks)
        if pack.stat().st_size != size:
            raise KernelError(KernelCode.PACK_TRUNCATED())
        missing = self._store.find_missing(ref for ref, _, _ in chunks)
        new_chunks = [chunk for chunk in chunks if chunk[0] in missing]
        if sum(length for _, _, length in new_chunks) >= max(_MIN_PACK_BYTES, 0.9 * size):
            self._store.adopt_pack(pack, new_chunks)
        elif new_chunks:
            # A restarted kernel sends many chunks that the store already has.
            with pack.open("rb") as file, self._store.transaction():
                for ref, start, length in new_chunks:
                    file.seek(start)
                    self._store.put(file.read(length), ref[0])

    def _has_missing_chunks(self, namespace: Namespace) -> bool:
        return bool(self._store.find_missing(r for refs in namespace.groups.values() for r in refs))

    @contextmanager
    def _provide_chunks(
        self, send_request: RequestSender, refs: Iterable[str]
    ) -> Iterator[dict[str, Any]]:
        """Let the kernel's next request read `refs`, and yield the arguments that it needs."""
        # A kernel keeps received chunks for its next request, whichever thread sends that.
        with self._provide_lock:
            spool_file = self._create_spool_file()
            try:
                capabilities = self._capabilities
                # With no shared disk, the request also discards what the kernel has received.
                if not capabilities.get("shared_disk"):
                    probe = str(spool_file) if self._shared_disk else None
                    capabilities = send_request(KernelRequest("describe", {"probe": probe}))
                    self._capabilities = capabilities
                yield {"locations": self._send_chunks(send_request, refs, spool_file, capabilities)}
            finally:
                spool_file.unlink(missing_ok=True)

    def _send_chunks(
        self,
        send_request: RequestSender,
        refs: Iterable[str],
        spool_file: Path,
        capabilities: Mapping[str, Any],
    ) -> dict[str, tuple[str, int, int]]:
        """Make `refs` available to the kernel, and return the locations of those on disk.

        A damaged chunk is omitted, which fails only the variables that need it.
        """
        locations, batch, size = {}, {}, 0
        with spool_file.open("wb") as file:
            for ref in refs:
                # A kernel reads packs directly only if it has the hash function to verify them.
                is_direct = capabilities["shared_disk"] and ref[0] in capabilities["hashes"]
                if is_direct and (location := self._store.locate_chunk(ref)):
                    locations[ref] = (str(location[0]), *location[1:])
                    continue
                try:
                    data = self._store.get(ref)
                except DamagedError:
                    continue
                if capabilities["shared_disk"]:
                    locations[ref] = (str(spool_file), file.tell(), len(data))
                    file.write(data)
                    continue
                batch[ref] = base64.b64encode(data).decode()
                size += len(data)
                if size >= _BATCH_BYTES:
                    send_request(KernelRequest("receive", {"chunks": batch}))
                    batch, size = {}, 0
        if batch:
            send_request(KernelRequest("receive", {"chunks": batch}))
        return locations
