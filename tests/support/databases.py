"""A kernel's database tracker in the test's own process, with a dict as its store."""

import base64
import textwrap
from types import SimpleNamespace

from jupyter_rewind.kernel.chunks import ChunkSource
from jupyter_rewind.kernel.credentials import CredentialDetector
from jupyter_rewind.kernel.database_base import DatabaseBudget
from jupyter_rewind.kernel.database_names import is_optional_database
from jupyter_rewind.kernel.databases import DatabaseTracker
from jupyter_rewind.kernel.scan import ScanResult


class DatabaseKernel:
    def __init__(self):
        self.namespace, self.chunks, self._callbacks = {"__name__": "__main__"}, {}, []
        events = SimpleNamespace(register=lambda _, callback: self._callbacks.append(callback))
        self.tracker = DatabaseTracker(SimpleNamespace(user_ns=self.namespace, events=events))

    def run(self, code):
        for callback in self._callbacks:
            callback(SimpleNamespace(raw_cell=code))
        exec(textwrap.dedent(code), self.namespace)

    def evaluate(self, expression):
        return eval(expression, self.namespace)

    def capture(self, max_bytes=2**30, exclude=()):
        """Return the groups by name. `uncovered` and `new_chunks` get the rest of the result."""
        names = [name for name in self.namespace if not name.startswith("__")]
        result = ScanResult([], dict.fromkeys(names), {})
        limits = {"max_bytes": max_bytes, "max_seconds": 300}
        (credentials := CredentialDetector()).find_credential_variables({})
        budget = DatabaseBudget(limits, set(self.chunks), credentials)
        self.tracker.extend_scan(result, budget, exclude, is_quiescent=True)
        self.uncovered = {name: fields for name, fields in result.uncovered.items() if fields}
        self.new_chunks = result.new_chunks
        self.chunks |= {ref: base64.b64encode(data) for ref, data in self.new_chunks.items()}
        return {name: group for group in result.groups for name in group.summaries}

    def restore(self, groups):
        """Write the `groups` that differ, and return the reason for each that failed."""
        current = self.capture()
        requested = {
            group.id: {"names": [name]}
            for name, group in groups.items()
            if name not in current or current[name].value != group.value
        }
        removed = list(filter(is_optional_database, current.keys() - groups.keys()))
        return self.tracker.write_databases(requested, removed, ChunkSource({}, self.chunks))

    def run_and_restore(self, code):
        groups = self.capture()
        assert not self.uncovered
        self.run(code)
        assert self.restore(groups) == {}

    def close(self):
        for name in ("con", "other"):
            if connection := self.namespace.get(name):
                connection.close()
