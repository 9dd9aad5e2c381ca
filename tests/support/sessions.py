"""An engine with no server, and shorthands for turns that edit lines and variables."""

from concurrent.futures import Future
from contextlib import contextmanager

from jupyter_rewind.api import requests
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.engine.backends import Backends
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineKernels, create_offline_backends
from jupyter_rewind.history.namespace import Namespace, Variable

LOAD_FAILURE = EngineCode.TEXT(text="it cannot be loaded")


class DictionaryKernel(OfflineKernels):
    """The kernel of n.ipynb. Each value of `variables` is a string, and its own digest."""

    def __init__(self):
        self.variables, self.unloadable_names, self.restore_error = {}, set(), None

    def capture_namespaces(self, mode=None):
        variables = {n: Variable(v, v, group=n, by_user=False) for n, v in self.variables.items()}
        future = Future()
        future.set_result(Namespace("process", variables))
        return {"n.ipynb": future}

    def restore_variables(self, path, target, names):
        if self.restore_error:
            raise self.restore_error
        for name in set(names) - self.unloadable_names:
            self.variables.pop(name, None)
            if name in target.variables:
                self.variables[name] = target.get_value(name)
        return dict.fromkeys(self.unloadable_names.intersection(names), LOAD_FAILURE)


class Session:
    """`lines.txt` has a slot for each letter, and unchanged lines between the slots."""

    def __init__(self, root):
        self.root, self.kernel = root, DictionaryKernel()
        self._path = root / "lines.txt"
        self._path.write_text("".join(f"{slot}=\n1{slot}\n2{slot}\n" for slot in "abcdef"))
        self.engine = self._open_engine()

    def reopen(self):
        self.engine.close()
        self.engine = self._open_engine()

    def run(self, request):
        return self.engine.run(request)

    @contextmanager
    def record_turn(self, prompt, thread="agent"):
        turn = self.engine.begin_turn(thread, prompt)
        yield turn
        self.engine.end_turn(thread, replies=("Done",))
        self.engine.wait_for_variables(self.engine.records.snapshots.get_last())

    def run_turn(self, thread="agent", **slots):
        """Set `slots` in a turn whose prompt is like `a=1`, and return its seq."""
        prompt = " ".join(f"{slot}={value}" for slot, value in slots.items())
        with self.record_turn(prompt, thread) as turn:
            self.set_slots(**slots)
        return turn.seq

    def set_slots(self, **slots):
        lines = self._path.read_text().splitlines()
        lines = [f"{x[0]}={slots[x[0]]}" if x[0] in slots else x for x in lines]
        self._path.write_text("".join(f"{line}\n" for line in lines))

    def read_slots(self):
        """Return the slots that are set, like `a=1 c=3`."""
        return " ".join(x for x in self._path.read_text().split() if "=" in x[:-1])

    def list_prompts(self, thread="agent"):
        messages = self.run(requests.MessagesRequest(thread))
        return [m.content.splitlines()[0] for m in messages if m.role == "user"]

    def list_checkpoints(self):
        return self.run(requests.CheckpointsRequest())

    def take_notice(self, thread="agent"):
        """Run an empty turn, and return its notice."""
        with self.record_turn("Next", thread) as turn:
            return turn.notice

    def _open_engine(self):
        offline = create_offline_backends(self.root)
        backends = Backends(offline.tabs, offline.chats, self.kernel)
        return Engine.open(self.root, backends, watch=False)
