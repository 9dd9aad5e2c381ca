import base64
import os
import random
from pathlib import Path

import pytest

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.kernel import KernelCode
from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.kernel_client.transfer import CaptureLimits, KernelError, VariableTransfer
from jupyter_rewind.storage.chunk_store import compute_ref
from jupyter_rewind.storage.sweep import sweep_chunks


class FakeKernel:
    """Serves the kernel's protocol for variables that are byte strings of one chunk each."""

    def __init__(self, values=(), *, shared_disk=True, hashes="x"):
        self.values, self.requests = dict(values), []
        self._capabilities = {"shared_disk": shared_disk, "hashes": hashes}
        self._sent_refs, self._received_chunks = set(), {}

    def __call__(self, request):
        self.requests.append(request)
        match request.op:
            case "capture":
                return self._capture(request)
            case "describe":
                return self._capabilities
            case "receive":
                chunks = request.args["chunks"].items()
                self._received_chunks |= {ref: base64.b64decode(text) for ref, text in chunks}
            case "apply":
                return self._apply(**request.args)
        return None

    def _capture(self, request):
        if request.args["forget"]:
            self._sent_refs.clear()
        reply, offset = {"process": "1", "variables": {}, "groups": {}, "chunks": []}, 0
        for name, data in self.values.items():
            ref = compute_ref(data, "x")
            reply["variables"][name] = {"value": ref, "summary": "bytes", "group": ref}
            reply["groups"][ref] = [ref]
            if ref not in self._sent_refs:
                self._sent_refs.add(ref)
                request.append_to_pack(data)
                reply["chunks"].append([ref, offset, len(data)])
                offset += len(data)
        return reply

    def _apply(self, groups, remove, locations, limits):
        chunks, failures = self._received_chunks, {}
        for ref, (path, offset, length) in locations.items():
            chunks[ref] = Path(path).read_bytes()[offset : offset + length]
        for ref, group in groups.items():
            if ref in chunks:
                self.values |= dict.fromkeys(group["names"], chunks[ref])
            else:
                failures |= dict.fromkeys(group["names"], "missing chunk")
        for name in remove:
            del self.values[name]
        return failures


@pytest.fixture
def transfer(store):
    yield VariableTransfer(store, CaptureLimits())
    assert os.listdir(store.directory / "spool") == []


def capture_namespace(transfer, kernel):
    request = transfer.create_capture_request()
    return transfer.store_capture(request, lambda: kernel(request), kernel)


@pytest.mark.parametrize("size", [10, 1 << 20])
@pytest.mark.parametrize("capabilities", [{}, {"hashes": "s"}, {"shared_disk": False}], ids=str)
def test_variables_round_trip(store, transfer, size, capabilities):
    values = {"a": random.Random(0).randbytes(size), "b": b"b", "alias": b"b"}
    namespace = capture_namespace(transfer, FakeKernel(values))
    assert len(os.listdir(store.pack_directory)) == (size > 10)
    kernel = FakeKernel({"a": b"changed", "new": b""}, **capabilities)
    assert transfer.restore_variables(kernel, namespace, [*values, "new"]) == {}
    assert kernel.values == values
    directories = {
        Path(path).parent for path, _, _ in kernel.requests[-1].args["locations"].values()
    }
    assert (store.pack_directory in directories) == (size > 10 and not capabilities)


def test_chunks_for_a_remote_kernel_are_sent_in_batches(transfer):
    values = {name: name.encode() * (2 << 20) for name in "abc"}
    namespace = capture_namespace(transfer, FakeKernel(values))
    transfer.restore_variables(kernel := FakeKernel(shared_disk=False), namespace, list(values))
    assert [len(r.args["chunks"]) for r in kernel.requests if r.op == "receive"] == [2, 1]
    assert kernel.values == values


def test_the_kernel_resends_chunks_only_after_a_sweep(store, transfer):
    kernel = FakeKernel({"a": b"data"})
    capture_namespace(transfer, kernel)
    capture_namespace(transfer, kernel)
    sweep_chunks(store, set())
    namespace = capture_namespace(transfer, kernel)
    assert [request.args["forget"] for request in kernel.requests] == [True, False, True]
    assert store.get(namespace.variables["a"].group) == b"data"


def test_a_sweep_during_a_capture_repeats_it(store, transfer):
    capture_namespace(transfer, kernel := FakeKernel({"a": b"data"}))
    request = transfer.create_capture_request()
    sweep_chunks(store, set())
    namespace = transfer.store_capture(request, lambda: kernel(request), kernel)
    assert (len(kernel.requests), store.get(namespace.variables["a"].group)) == (3, b"data")


def test_a_truncated_pack_fails_the_capture_and_the_next_resends(store, transfer):
    kernel, request = FakeKernel({"a": b"data"}), transfer.create_capture_request()
    reply = kernel(request)
    os.truncate(request.pack, 3)
    with pytest.raises(KernelError) as raised:
        transfer.store_capture(request, lambda: reply, kernel)
    assert raised.value.diagnostic == KernelCode.PACK_TRUNCATED()
    assert store.get(capture_namespace(transfer, kernel).variables["a"].group) == b"data"
    assert len(kernel.requests) == 2


def test_a_missing_chunk_fails_only_its_variable(store, transfer):
    namespace = capture_namespace(transfer, FakeKernel({"kept": b"1", "lost": b"2"}))
    sweep_chunks(store, {namespace.variables["kept"].group})
    failures = transfer.restore_variables(kernel := FakeKernel(), namespace, ["kept", "lost"])
    assert failures == {"lost": EngineCode.TEXT(text="missing chunk")}
    assert kernel.values == {"kept": b"1"}


def test_a_variable_that_was_not_stored_keeps_its_value(transfer):
    target = Namespace("1", {"a": Variable("", ""), "b": Variable("", "", reason="too large")})
    kernel = FakeKernel(values := {"a": b"1", "b": b"2"})
    assert transfer.restore_variables(kernel, target, ["a", "b"]) == {
        "a": KernelCode.VARIABLE_NOT_STORED(),
        "b": EngineCode.TEXT(text="too large"),
    }
    assert kernel.values == values


def test_a_kernel_error_fails_every_variable(transfer):
    def fail_request(request):
        raise KernelError(reason)

    reason = EngineCode.TEXT(text="the kernel died")
    failures = transfer.restore_variables(fail_request, Namespace(), ["a", "b"])
    assert failures == {"a": reason, "b": reason}


def test_each_reloaded_module_gets_a_note(transfer):
    outcomes = {"a.py": None, "b.py": "it raised"}
    assert transfer.reload_modules(lambda _: outcomes, "n.ipynb", {}) == [
        KernelCode.MODULE_RELOADED(path="n.ipynb", file="a.py"),
        KernelCode.MODULE_NOT_RELOADED(path="n.ipynb", file="b.py", reason="it raised"),
    ]


def test_only_expired_spool_files_are_removed(store):
    (spool := store.directory / "spool").mkdir()
    for name in ("expired", "recent"):
        (spool / name).touch()
    os.utime(spool / "expired", (0, 0))
    VariableTransfer(store, CaptureLimits())
    assert os.listdir(spool) == ["recent"]
