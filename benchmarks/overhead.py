"""Rewind's overhead in startup time, memory, idle CPU and event loop latency.

python benchmarks/overhead.py
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import browser
import inputs
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import launch_chromium, post_request
from tests.support.server import Server, create_jupyter_directories, wait_until

ROUNDS = 9
IDLE_SECONDS = 150
# Other extensions would only add noise, and some import what Rewind imports.
SERVER_START_SCRIPT = """
import sys, time
from jupyter_server.serverapp import ServerApp
ServerApp.find_server_extensions = lambda self: None
extensions = {"jupyterlab": True, "jupyter_rewind": sys.argv[1] == "on"}
app = ServerApp.instance(jpserver_extensions=extensions)
start = time.perf_counter()
app.initialize(["--port=0", "--ip=127.0.0.1", "--allow-root", "--log-level=ERROR"])
print(time.perf_counter() - start)
"""
KERNEL_START_SCRIPT = """
import glob, sys, time
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
(file,) = glob.glob(sys.prefix + "/etc/ipython/startup/*rewind*")
start = time.perf_counter()
shell.safe_execfile(file, shell.user_ns, raise_exceptions=True)
print(time.perf_counter() - start)
"""


def run_timing_script(script: str, *arguments: str, directory: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=directory))


def measure_startup(root: Path) -> None:
    pairs = [
        [run_timing_script(SERVER_START_SCRIPT, mode, directory=root) for mode in ("on", "off")]
        for _ in range(ROUNDS)
    ]
    print(f"Server start: {statistics.median(on - off for on, off in pairs) * 1000:.0f} ms more")
    kernel = statistics.median(
        run_timing_script(KERNEL_START_SCRIPT, directory=root) for _ in range(ROUNDS)
    )
    print(f"Kernel start: {kernel * 1000:.1f} ms more")


def measure_idle_server(root: Path, directory: Path) -> None:
    inputs.write_source_files(root, 100_000)
    disable_options = ["--ServerApp.jpserver_extensions=jupyter_rewind=False"]
    with Server(root, directory, disable_options) as server:
        baseline_rss = psutil.Process(server.process.pid).memory_info().rss
    with Server(root, directory) as server:
        process = psutil.Process(server.process.pid)
        wait_until(lambda: not server.request("GET", "api/rewind/status")["reading"], 600)
        server.request("POST", "api/rewind/save", {})
        extra_rss = process.memory_info().rss - baseline_rss
        print(f"Memory at 100,000 files: {extra_rss / 1e6:.0f} MB more")
        before = sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        cpu_fraction = (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS
        print(f"Idle at 100,000 files, the whole server: {cpu_fraction:.2%} of a core")


def measure_event_loop() -> None:
    """Print the maximum latency of a trivial request during operations on a 5 MB notebook."""
    with (
        launch_chromium() as chromium,
        browser.open_workspace(chromium, rewind=True) as (tab, notebook, _),
    ):
        server, max_latencies = tab.server, defaultdict(list)
        connection = http.client.HTTPConnection("127.0.0.1", server.port)

        def measure_request(name: str, **fields: object) -> Any:
            with ThreadPoolExecutor() as pool:
                future, latencies = pool.submit(post_request, server, name, **fields), [0.0]
                while not future.done():
                    start = time.perf_counter()
                    connection.request("GET", "/api")
                    connection.getresponse().read()
                    latencies.append(time.perf_counter() - start)
                    time.sleep(0.002)
            max_latencies["preview" if fields.get("dry_run") else name].append(max(latencies))
            return future.result()

        for _ in range(ROUNDS):
            seq = measure_request("begin", thread="agent", prompt="Change two cells")["seq"]
            for number in (1, 3):
                notebook.set_cell_as_agent(number, f"print({seq})")
                notebook.run_cell_as_agent(number)
            tab.page.wait_for_timeout(500)
            measure_request("end", thread="agent")
            measure_request("diff", seq=seq, detail=True)
            measure_request("restore", seq=seq, dry_run=True, detail=True)
            for name, fields in (("restore", {"seq": seq}), ("undo", {})):
                measure_request(name, **fields)
                tab.page.wait_for_timeout(500)
    columns = (
        f"{name} {statistics.median(values) * 1000:.0f} ({max(values) * 1000:.0f})"
        for name, values in max_latencies.items()
    )
    print(f"Event loop held, median (worst) in ms: {', '.join(columns)}")


def measure_peak_memory(size: int, root: Path) -> float:
    inputs.write_csv_file(root / "data.csv", size, size)
    script = (
        "import resource, jupyter_rewind, os\n"
        "with jupyter_rewind.Rewind() as r: s = r.save().seq; os.remove('data.csv'); r.restore(s)\n"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    # A child inherits its parent's ru_maxrss, so a shell runs in between.
    command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, script]
    return json.loads(subprocess.check_output(command, cwd=root)) / 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        os.environ.update(create_jupyter_directories(directory))
        roots = [directory / str(number) for number in range(4)]
        for root in roots:
            root.mkdir()
        measure_event_loop()
        measure_startup(roots[0])
        small, large = (
            measure_peak_memory(50 * 10**6, roots[1]),
            measure_peak_memory(10**9, roots[2]),
        )
        print(f"Peak memory to save and restore a 50 MB file: {small:.0f} MB; 1 GB: {large:.0f} MB")
        measure_idle_server(roots[3], directory)


if __name__ == "__main__":
    main()
