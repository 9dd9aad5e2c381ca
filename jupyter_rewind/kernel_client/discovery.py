"""Finding registered kernels, and connecting to them. The hook imports this on every prompt."""

import os
lazy import socket

from jupyter_rewind.kernel_client.registration import Registration, iter_registrations
from jupyter_rewind.platform.processes import is_process_running


def list_registrations(directory: str) -> list[Registration]:
    """Return the live kernels under `directory`, oldest first, and delete stale registrations."""
    live = []
    for registration in iter_registrations():
        if not is_process_running(registration.pid):
            registration.delete_files()
        elif is_within(registration.path, directory):
            try:
                connect_to_kernel(registration, timeout=1).close()
            except ConnectionRefusedError:  # Another process has its id.
                registration.delete_files()
            except FileNotFoundError, PermissionError:  # It may run in another container.
                pass
            except OSError:  # It is stopped, and its backlog is full.
                live.append(registration)
            else:
                live.append(registration)
    return sorted(live, key=lambda registration: registration.start_time)


def find_registration(pid: int) -> Registration | None:
    """Return the registration of the kernel process `pid`."""
    return next((other for other in iter_registrations() if other.pid == pid), None)


def has_registrations(directory: str | None = None) -> bool:
    """Return whether a live kernel is registered under `directory` or, with None, anywhere."""
    return any(
        is_process_running(other.pid) and (directory is None or is_within(other.path, directory))
        for other in iter_registrations()
    )


def connect_to_kernel(registration: Registration, timeout: float) -> socket.socket:
    """Return a connection to the kernel's endpoint, or raise `OSError`."""
    if isinstance(registration.address, int):
        return socket.create_connection(("127.0.0.1", registration.address), timeout)
    # Once a temporary directory is cleaned up, any user can recreate its name.
    if os.lstat(os.path.dirname(registration.address)).st_uid != os.getuid():
        raise PermissionError(registration.address)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(registration.address)
    except OSError:
        connection.close()
        raise
    return connection


def is_within(path: str, root: str) -> bool:
    """Return whether `path` is `root` or lies below it. Both must be resolved paths."""
    path, root = (os.path.normcase(os.path.join(item, "")) for item in (path, root))
    return path.startswith(root)
