"""Fault injection: kills the engine, or fails its writes, in the middle of each operation.

python -m tests.support.faults kill RUNS | fail | full

An injector is a function that installs a fault in the child process. It returns a function that
reports a measurement after the operation: its line count, duration or write count.
"""

import errno
import gc
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path

from traitlets.config import Config

from jupyter_rewind import RewindError
from jupyter_rewind.api import requests
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.storage.chunk_store import ChunkStore
from tests.support import notebooks

CHAT = "talk.chat"
OPERATIONS = {
    "capture": requests.SaveRequest("more"),
    "restore": requests.RestoreRequest(2),
    "summarize": requests.SummarizeRequest(2, "from", text="A summary."),
    "collection": requests.CollectRequest(),
}
WRITE_EVENTS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink"}
FREE_KILOBYTES = (0, 8, 30, 70, 200, 1000, 1400, 1500, 2700, 6000)


class Sandbox:
    """A workspace and store with three recorded turns, which can be reset between runs."""

    def __init__(self, directory):
        self.directory = Path(directory, "sandbox")
        self.root = self.directory / "project"
        limits = {"max_checkpoints": 2, "min_free_bytes": 0, "quota_share": 1}
        self.config = Config(RewindSettings={"store_dir": str(self.directory / "stores"), **limits})
        self.root.mkdir(parents=True)
        self.states_by_seq = {}
        with closing(self.open_engine()) as engine:
            for version in range(3):
                self._write_version(version)
                self.states_by_seq[version + 1] = self.read_state()
                engine.begin_turn(CHAT, f"prompt {version}", prompt_id=f"m{version}")
                self._write_version(version + 1)
                engine.end_turn(CHAT)
            engine.run(requests.PinRequest(2, True))
        (self.root / "unrecorded").write_bytes(random.Random(9).randbytes(1_300_000))
        self._backup = shutil.copytree(self.directory, Path(directory, "backup"), symlinks=True)
        self.old_state = self.read_state()

    def open_engine(self):
        return Engine.open(self.root, server=self.config, watch=False)

    def read_state(self):
        files = notebooks.read_directory(self.root)
        chat = json.loads(files.pop(CHAT)[0])
        return files, [message["body"] for message in chat["messages"]]

    def run_operation(self, operation, injector):
        """Reset, then run in a child. Return "done", "refused" or "killed", and the measurement."""
        shutil.rmtree(self.directory)
        shutil.copytree(self._backup, self.directory, symlinks=True)
        reader, writer = os.pipe()
        if not (pid := os.fork()):
            try:
                engine = self.open_engine()
                get_measurement, outcome = injector(), "done"
                try:
                    engine.run(OPERATIONS[operation])
                except RewindError:
                    outcome = "refused"
                os.write(writer, json.dumps([outcome, get_measurement()]).encode())
            except BaseException:
                os.write(writer, json.dumps([traceback.format_exc(), 0]).encode())
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            outcome, measurement = json.loads(pipe.read() or '["killed", 0]')
        os.waitpid(pid, 0)
        assert outcome in ("done", "refused", "killed"), outcome
        return outcome, measurement

    def check_recovery(self, outcome, new_state):
        """Reopen and verify the store. Return "old" or "new", and the checkpoint count."""
        with closing(self.open_engine()) as engine:
            checkpoints = engine.run(requests.CheckpointsRequest())
            state = actual_files, actual_messages = self.read_state()
            allowed = [new_state] if outcome == "done" else [self.old_state, new_state]
            assert state in allowed, [
                (bodies, {path for path, _ in files.items() ^ actual_files.items()})
                for files, bodies in (self.old_state, new_state, state)
            ]
            messages = engine.run(requests.MessagesRequest(CHAT))
            assert [message.content for message in messages] == actual_messages
            assert engine.run(requests.VerifyRequest()).problems == ()
            assert {2, 3} <= {checkpoint.seq for checkpoint in checkpoints}
            for checkpoint in checkpoints:
                engine.run(requests.RestoreRequest(checkpoint.seq, everything=True))
                # The tip that recovery records is a partial state, and only has to be restorable.
                if "interrupted" not in checkpoint.prompt:
                    expected = self.states_by_seq.get(checkpoint.seq, self.old_state)
                    assert self.read_state() == expected, checkpoint
        return "old" if state == self.old_state else "new", len(checkpoints)

    def _write_version(self, version):
        root, retyped = self.root, self.root / "retyped"
        (root / "data.bin").write_bytes(random.Random(version).randbytes(1_300_000))
        notebooks.write_notebook(root / "n.ipynb", [f"c{n}" for n in range(version + 1)])
        shutil.rmtree(retyped) if retyped.is_dir() else retyped.unlink(missing_ok=True)
        if version in (0, 1):
            (retyped / "in").mkdir(parents=True)
            (retyped / "in/file").write_text(str(version))
        else:
            retyped.write_text("a file")
        (root / f"created{version}").mkdir(exist_ok=True)
        (root / f"created{version}/link").unlink(missing_ok=True)
        (root / f"created{version}/link").symlink_to("../data.bin")
        messages = [
            {"id": f"m{n}", "body": f"prompt {n}", "sender": "me", "time": n, "type": "msg"}
            for n in range(version)
        ]
        chat = {"messages": messages, "users": {"me": {"username": "me"}}}
        (root / CHAT).write_text(json.dumps(chat))


def create_line_injector(line_number):
    """Kill at the `line_number`-th executed line of the package. With 0, count the lines."""

    def inject():
        counter = itertools.count(1)

        def trace_line(frame, event, _):
            if event == "line" and next(counter) == line_number:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace_line

        sys.settrace(
            lambda frame, *_: trace_line if "jupyter_rewind" in frame.f_code.co_filename else None
        )
        return lambda: next(counter)

    return inject


def create_timer_injector(seconds):
    """Kill after `seconds`, at any instruction, also inside SQLite. With 0, measure the time."""

    def inject():
        start = time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, seconds)
        return lambda: time.monotonic() - start

    return inject


def create_write_injector(write_number, mode="once"):
    """Fail that write `once`, fail it and `all` later ones, or `kill`. With 0, count the writes."""

    def inject():
        counter = itertools.count(1)

        def count_write(error=None):
            current = next(counter)
            if current == write_number and mode == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if current == write_number or (mode == "all" and current > write_number):
                raise error or OSError(errno.ENOSPC, "No space left on device")

        def audit_event(event, arguments):
            opens_for_writing = (
                event == "open"
                and arguments[2] & os.O_WRONLY
                and isinstance(arguments[0], str | Path)
            )
            if opens_for_writing or event in WRITE_EVENTS:
                count_write()

        fsync = os.fsync
        os.fsync = lambda descriptor: (count_write(), fsync(descriptor))[1]
        for store in (item for item in gc.get_objects() if type(item) is ChunkStore):
            store.database.before_commit = lambda sync_packs=store.database.before_commit: (
                sync_packs(),
                count_write(sqlite3.OperationalError("database or disk is full")),
            )
        sys.addaudithook(audit_event)
        return lambda: next(counter) - 1

    return inject


def run_faults(sandbox, iter_injectors):
    """Run each operation with each injector, and count the outcomes.

    `iter_injectors(measure)` yields labels and injectors. `measure(injector)` returns the
    measurement of a run that completes.
    """
    counts = Counter()
    for operation in OPERATIONS:

        def measure(injector, operation=operation):
            outcome, measurement = sandbox.run_operation(operation, injector)
            assert outcome == "done"
            return measurement

        measure(create_write_injector(0))
        new_state = sandbox.read_state()
        _, expected_count = sandbox.check_recovery("done", new_state)
        for label, injector in iter_injectors(measure):
            outcome, _ = sandbox.run_operation(operation, injector)
            try:
                state, checkpoint_count = sandbox.check_recovery(outcome, new_state)
                assert outcome != "done" or checkpoint_count >= expected_count
            except Exception as error:
                error.add_note(f"{operation}, {label}: {outcome}")
                raise
            counts[f"{operation}: {outcome}, all {state}"] += 1
    return counts


def run_kills(directory, run_count):
    rng = random.Random(0)

    def iter_injectors(measure):
        line_count = measure(create_line_injector(0))
        seconds = measure(create_timer_injector(0))
        write_count = measure(create_write_injector(0))
        for index in range(-(-run_count // len(OPERATIONS))):
            line, fraction = rng.randint(1, line_count), rng.random()
            write = rng.randint(1, write_count)
            yield [
                (f"line {line}", create_line_injector(line)),
                (f"time {fraction}", create_timer_injector(fraction * seconds)),
                (f"write {write}", create_write_injector(write, "kill")),
            ][index % 3]

    return run_faults(Sandbox(directory), iter_injectors)


def run_write_failures(directory):
    def iter_injectors(measure):
        for write in range(1, measure(create_write_injector(0)) + 1):
            for mode in ("once", "all"):
                yield f"write {write} {mode}", create_write_injector(write, mode)

    return run_faults(Sandbox(directory), iter_injectors)


def run_on_full_disk(directory):
    """Fill a small tmpfs. Needs a private mount namespace."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", directory], check=True)
    filler = Path(directory, "filler")

    def create_filler_injector(free_bytes):
        def inject():
            with filler.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(directory).free - free_bytes)
            return filler.unlink

        return inject

    injectors = [(f"{n} kB free", create_filler_injector(n * 1000)) for n in FREE_KILOBYTES]
    return run_faults(Sandbox(directory), lambda _: injectors)


if __name__ == "__main__":
    scratch = tempfile.mkdtemp()
    os.environ["JUPYTER_CONFIG_DIR"] = scratch
    try:
        modes = {"kill": run_kills, "fail": run_write_failures, "full": run_on_full_disk}
        outcome_counts = modes[sys.argv[1]](scratch, *map(int, sys.argv[2:]))
        print(json.dumps(outcome_counts, indent=1, sort_keys=True))
    finally:
        if os.path.ismount(scratch):
            subprocess.run(["umount", "--lazy", scratch], check=True)
        shutil.rmtree(scratch)
