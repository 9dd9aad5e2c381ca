"""The checks of installed and running kernels."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.paths import jupyter_path

from jupyter_rewind.api.health import Check, KernelHealth
from jupyter_rewind.client.doctor.checks import report_failure, report_success, report_warning
from jupyter_rewind.client.doctor.server import WorkingServer
from jupyter_rewind.diagnostics.doctor import KernelCheckCode
from jupyter_rewind.diagnostics.runs import EndpointCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.engine.health import PING_TIMEOUT_SECONDS
from jupyter_rewind.kernel_client.discovery import is_within
from jupyter_rewind.kernel_client.registered_kernel import ping_kernel
from jupyter_rewind.kernel_client.registration import (
    Registration,
    is_process_running,
    iter_registrations,
)
from jupyter_rewind.kernel_client.transfer import KernelError

_INTERPRETER_TIMEOUT_SECONDS = 60
_MAX_ERROR_LENGTH = 300
# jupyter_client replaces these by its own interpreter.
_OWN_INTERPRETERS = "python", "python3", f"python3.{sys.version_info.minor}"
# It runs on any Python, and imports nothing from the current directory.
_VERSION_SCRIPT = """
import sys
sys.path[:] = filter(None, sys.path)
import json, os
try:
    from importlib.metadata import version
    ipykernel = version("ipykernel")
except ImportError:
    ipykernel = "0"
startup = os.path.join(sys.prefix, "etc", "ipython", "startup", "50-jupyter-rewind.py")
print(json.dumps([sys.version_info[:2], ipykernel, os.path.exists(startup)]))
"""


def check_kernels(root: Path, server: WorkingServer | None) -> Iterator[Check]:
    """Check the interpreter of each kernelspec, and each running kernel of the workspace."""
    # The default directories include IPython's, which looking for it creates.
    manager = KernelSpecManager(kernel_dirs=jupyter_path("kernels"))
    if not (names := sorted(manager.find_kernel_specs())):
        yield report_warning(KernelCheckCode.NO_KERNELSPEC())
    registrations = [
        registration
        for registration in iter_registrations()
        if is_process_running(registration.pid)
        and is_within(registration.path, str(root))
        and not (server and registration.parent_pid == str(server.info.pid))
    ]
    with ThreadPoolExecutor() as executor:
        registered = executor.map(partial(_ping_registered_kernel, root), registrations)
        yield from executor.map(partial(_check_kernelspec, manager), names)
        served = server.health.kernels if server else ()
        yield from map(_check_running_kernel, (*served, *registered))


def _check_kernelspec(manager: KernelSpecManager, name: str) -> Check:
    try:
        spec = manager.get_kernel_spec(name)
        program, *arguments = spec.argv
        options = list(takewhile(lambda word: word.startswith("-") and word != "-m", arguments))
        if not " ".join(arguments[len(options) :]).startswith("-m ipykernel"):
            return report_success(KernelCheckCode.KERNELSPEC_NOT_CHECKED(name=name))
        program = sys.executable if program in _OWN_INTERPRETERS else program
        variables = {key: os.path.expandvars(value) for key, value in spec.env.items()}
        process = subprocess.run(
            [program, *options, "-c", _VERSION_SCRIPT],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | variables,
            timeout=_INTERPRETER_TIMEOUT_SECONDS,
        )
        if process.returncode:
            raise OSError(process.stderr.decode(errors="replace").strip()[-_MAX_ERROR_LENGTH:])
        version, ipykernel, has_startup_file = json.loads(process.stdout.splitlines()[-1])
    except Exception as error:  # A kernel.json may hold anything.
        return report_failure(KernelCheckCode.KERNELSPEC_BROKEN(name=name, error=error))
    python = ".".join(map(str, version))
    if version < [3, 9]:
        return report_failure(KernelCheckCode.PYTHON_TOO_OLD(name=name, python=python))
    if int(ipykernel.partition(".")[0]) < 6:
        return report_failure(KernelCheckCode.IPYKERNEL_UNSUPPORTED(name=name, program=program))
    works = KernelCheckCode.KERNELSPEC_WORKS(name=name, python=python, ipykernel=ipykernel)
    return report_success(
        works if has_startup_file else KernelCheckCode.KERNELSPEC_NEEDS_SERVER(kernel=works)
    )


def _ping_registered_kernel(root: Path, registration: Registration) -> KernelHealth:
    path = Path(os.path.relpath(registration.path, root)).as_posix()
    try:
        ping_kernel(registration, PING_TIMEOUT_SECONDS)
    except KernelError as error:
        return KernelHealth(path, error.diagnostic)
    return KernelHealth(path)


def _check_running_kernel(kernel: KernelHealth) -> Check:
    path, error = kernel.path, kernel.error
    if not error:
        return report_success(KernelCheckCode.KERNEL_ANSWERS(path=path))
    if error.code in (KernelStateCode.RUNNING_CELL.id, EndpointCode.UNRESPONSIVE.id):
        return report_warning(KernelCheckCode.KERNEL_BUSY(path=path))
    if error.code == KernelStateCode.NOT_PYTHON.id:
        return report_success(KernelCheckCode.KERNEL_NOT_PYTHON(path=path))
    return report_failure(KernelCheckCode.KERNEL_FAILED(path=path, error=error))
