"""What a kernel's service reads and writes for a capture and for a restore."""

import mmap
import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

from jupyter_rewind.kernel import bootstrap
from tests.support.scans import LIMITS, import_payload


class ServiceKernel:
    """A `Service` on a shell with no kernel. Its packs stay in `directory`."""

    def __init__(self, directory):
        self.namespace = {"__name__": "__main__"}
        events = SimpleNamespace(register=lambda *_: None)
        shell = SimpleNamespace(
            user_ns=self.namespace, user_ns_hidden={}, events=events, displayhook=None
        )
        self.service, self.limits = import_payload("service").Service(shell), {"exclude": []}
        self.directory, self.locations, self.read_names = directory, {}, []

    def run(self, code):
        self.service.invalidate_scan()
        exec(textwrap.dedent(code), self.namespace)

    def capture(self, **options):
        """Return the fields of each variable, but its group."""
        (pack := self.directory / f"{len(list(self.directory.iterdir()))}.pack").touch()
        args = {"cheap": False, "forget": False, "pack": str(pack), "forgotten_texts": []}
        self.reply = self._send_request("capture", **args, **options)
        assert pack.stat().st_size == sum(length for _, _, length in self.reply["chunks"])
        self.locations |= {ref: (str(pack), *location) for ref, *location in self.reply["chunks"]}
        assert all(r in self.locations for refs in self.reply["groups"].values() for r in refs)
        return {name: fields | {"group": None} for name, fields in self.reply["variables"].items()}

    def run_and_restore(self, code):
        """Return the variables before `code`, and leave in `read_names` what the restore read."""
        before, target = self.capture(), self.reply
        self.run(code)
        current, groups = self.capture(), {}
        for name, fields in target["variables"].items():
            if current.get(name, {}).get("value") != fields["value"]:
                group = groups.setdefault(fields["group"], {"value": fields["value"], "names": []})
                group["names"].append(name)
        locations = {ref: self.locations[ref] for key in groups for ref in target["groups"][key]}
        removed = list(current.keys() - before.keys())
        self.read_names.clear()
        assert self._send_request("apply", groups=groups, remove=removed, locations=locations) == {}
        assert self.capture(after_restore=True) == before
        return before

    def _send_request(self, op, **args):
        return self.service.handle_request(op, {"limits": LIMITS | self.limits, **args}, None)


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    service, scan_type = import_payload("service"), import_payload("scan").Scan
    monkeypatch.setattr(service.IMPORT_OBSERVER, "install", lambda: False)
    monkeypatch.setattr(service, "add_registration_adapter", lambda _: None)
    # The settings, modules and threads of this process are the test runner's.
    monkeypatch.setattr(import_payload("module_globals"), "MODULES", {})
    monkeypatch.setattr(import_payload("settings").REGISTRY, "libraries", {})
    monkeypatch.setattr(service.ActivityMonitor, "_is_quiescent", lambda _: True)
    read_variable, kernel = scan_type._read_variable, ServiceKernel(tmp_path)

    def record_read(scan, name, *arguments):
        kernel.read_names += [] if name.startswith("<") else [name]
        read_variable(scan, name, *arguments)

    monkeypatch.setattr(scan_type, "_read_variable", record_read)
    kernel.run("import numpy as np; untouched = np.arange(5000.0)")
    return kernel


@pytest.mark.parametrize(
    ("setup", "change", "expected_names"),
    [
        ("n = 1", "n = 2; added = [3]", []),
        ("rows = [{'a': str(n), 'b': np.nan} for n in range(9000)]", "rows[5] = 0", []),
        ("rows = [b'\\x8f\\x94', 'a']", "del rows", []),
        ("rows = ['A'.lower(), 'A'.lower()]", "del rows", ["rows"]),
        ("rows = set(range(99)); rows -= set(range(90))", "rows.clear()", ["rows"]),
        ("array = np.ones(3)", "array[0] = 2", ["array"]),
        ("a = [1]; b = [a]", "a.append(2)", ["a", "b"]),
        ("a = [1]", "b = a", []),
        ("def f(): pass", "del f", ["f", "np", "untouched"]),
        ("class A: pass\nn = 1", "n = A()", ["A", "np", "untouched"]),
    ],
)
def test_a_restore_reads_only_what_it_cannot_know(kernel, setup, change, expected_names):
    kernel.run(setup)
    before = kernel.run_and_restore(change)
    assert sorted(kernel.read_names) == expected_names
    kernel.run("pass")
    assert kernel.capture() == before


def test_a_restore_reads_everything_while_a_variable_does_not_fit(kernel):
    kernel.limits["max_bytes"] = 30_000
    kernel.run("n = 1")
    kernel.run_and_restore("n = 2")
    assert "untouched" in kernel.read_names


def test_the_next_capture_finds_a_side_effect_of_a_restore(kernel):
    kernel.run("n = 1; log = []")
    before = kernel.run_and_restore("""
        n = np.ones(1); __import__("weakref").finalize(n, log.append, "freed")
    """)
    assert kernel.namespace["log"] == ["freed"]
    assert kernel.capture()["log"] != before["log"]


def test_an_array_is_written_before_smaller_variables_are_read(kernel, monkeypatch):
    submissions = []
    scan = import_payload("scan")
    prefetch = scan.prefetch_variables

    def record_prefetch(context, variables, sizes, sink, failed_names):
        def record_chunks(chunks):
            submissions.append((sum(map(len, chunks.values())) >> 20, list(kernel.read_names)))
            sink(chunks)

        prefetch(context, variables, sizes, record_chunks, failed_names)

    monkeypatch.setattr(scan, "prefetch_variables", record_prefetch)
    monkeypatch.setenv("SERVICE_API_KEY", token := "a1B2c3D4e5F6" * 3)
    kernel.run(f"""
        large = alias = np.arange(2.0**19)
        texts = np.arange(2**17).astype("S40"); texts[-1] = {token.encode()!r}
    """)
    assert "reason" in kernel.run_and_restore("large[:] = 0")["texts"]
    assert submissions[0] == (4, []) and max(size for size, _ in submissions) == 4
    assert np.array_equal(kernel.namespace["alias"], np.arange(2.0**19))


def test_a_message_aborts_the_import_of_a_module(monkeypatch):
    def abort_capture():
        raise InterruptedError

    importer = bootstrap.SourceImporter("payload", {"payload.scan": ""})
    assert importer.find_spec("payload.scan")
    preemption = SimpleNamespace(check_preemption=abort_capture)
    monkeypatch.setitem(sys.modules, "payload.preemption", preemption)
    assert importer.find_spec("json") is None
    with pytest.raises(InterruptedError):
        importer.find_spec("payload.scan")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists mappings")
@pytest.mark.parametrize("has_query", [True, False])
def test_only_the_mapping_of_a_file_is_file_backed(monkeypatch, tmp_path, has_query):
    memory_maps = import_payload("memory_maps")
    if not has_query:
        monkeypatch.setattr(memory_maps, "_QUERY_REQUEST", memory_maps._QUERY_REQUEST + 100)
    (path := tmp_path / "data").write_bytes(bytes(4096))
    array = np.ones(9999)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        addresses = [np.frombuffer(mapping).ctypes.data, array.ctypes.data]
        assert list(map(memory_maps.MemoryMaps().is_file_backed, addresses)) == [True, False]
