"""Detects handles to external resources, which are never copied, reopened or consumed."""

from __future__ import annotations

import enum
import io
import types
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from .introspection import (
    DICT_TYPES,
    MAIN_MODULE,
    find_base,
    get_instance_dict,
    get_lineage,
    is_template,
)
from .preemption import check_preemption

# Many of these would pickle, but open a connection or truncate a file when loaded.
_HANDLES = {
    "a file": """_io._IOBase tempfile gzip.GzipFile zipfile.ZipFile tarfile.TarFile
        shelve dbm h5py netCDF4 tables zarr xarray.backends pyarrow.NativeFile pandas.HDFStore
        pandas.ExcelFile pandas.ExcelWriter pandas.TextFileReader logging.Handler""",
    "a memory map": "mmap numpy.memmap",
    "a connection": """_socket ssl zmq sqlite3 duckdb _duckdb psycopg psycopg2 pymysql mysql pyodbc
        oracledb snowflake pymongo redis ibis.backends sqlalchemy.Engine sqlalchemy.Connection
        sqlalchemy.Result sqlalchemy.Session sqlalchemy.Query sqlalchemy.pool requests.Session
        httpx.BaseClient aiohttp.ClientSession urllib3.PoolManager botocore.BaseClient
        boto3.Session boto3.ServiceResource paramiko fsspec.AbstractFileSystem""",
    "work on a cluster": "pyspark py4j distributed ray.ObjectRef ray.ActorHandle ipyparallel",
    "a generator": "builtins.generator builtins.coroutine builtins.async_generator",
    "a lock": "_thread.lock _thread.RLock",
    "a thread, task or queue": """threading _thread._local queue _queue asyncio _asyncio
        concurrent.futures concurrent.interpreters multiprocessing""",
    "a process": "subprocess.Popen psutil.Process",
    "a widget": "ipywidgets.Widget comm IPython.DisplayHandle tkinter tqdm",
    "a finalizer": "weakref.finalize",
    "part of the kernel": "os._Environ ipykernel IPython.InteractiveShell jupyter_rewind",
}
_KINDS = {name: kind for kind, names in _HANDLES.items() for name in names.split()}
_DATA_TYPES = (io.BytesIO, io.StringIO, BaseException, enum.Enum, tuple, dict)
_ATOMIC_TYPES = {str, bytes, int, float, complex, bool, type(None)}
_CONTAINER_TYPES = (list, tuple, set, frozenset, deque)
_MAX_VISITED_COUNT = 50_000


class LiveHandleError(Exception):
    """A variable is or holds a handle of the given `kind`."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


def get_handle_kind(kind: type) -> str | None:
    """Return a description such as `a file` if `kind` is a handle type, or else None."""
    if issubclass(kind, _DATA_TYPES):
        return None
    return _find_handle_kind(get_lineage(kind))


@lru_cache(maxsize=4096)
def _find_handle_kind(names: frozenset[str]) -> str | None:
    return next((description for name, description in _KINDS.items() if name in names), None)


def iter_leaves(roots: Iterable[object]) -> Iterator[object]:
    """Yield the objects in `roots` that are neither containers nor user-defined objects.

    A handle among these stays live while the objects around it are restored. A handle inside a
    library's object makes that whole object a handle.
    """
    queue = deque(roots)
    seen: set[int] = set()
    while queue and len(seen) < _MAX_VISITED_COUNT:
        check_preemption()
        value = queue.popleft()
        if type(value) in _ATOMIC_TYPES or id(value) in seen:
            continue
        seen.add(id(value))
        children = _get_children(value)
        if children is None:
            yield value
        elif len(queue) < _MAX_VISITED_COUNT:
            queue.extend(children)


def _get_children(value: Any) -> Iterable[object] | None:
    kind = type(value)
    if issubclass(kind, type):
        return vars(value).values() if value.__module__ == MAIN_MODULE else None
    if kind is types.FunctionType:
        annotate = getattr(value, "__annotate__", None)
        return [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__, annotate]
    if kind is types.CellType:
        with suppress(ValueError):
            return [value.cell_contents]
        return ()
    if kind is partial:
        return [value.func, value.args, value.keywords]
    # The replaced object's `__del__` would close a handle that the restored one also holds.
    if get_handle_kind(kind) or hasattr(kind, "__del__"):
        return None
    if dict_type := find_base(kind, DICT_TYPES):
        values: Iterable[object] = dict_type.values(value)
        return values
    if is_template(kind):
        return list(value.values)
    for container in _CONTAINER_TYPES:
        if issubclass(kind, container):
            return list(container.__iter__(value))
    if kind.__module__ == MAIN_MODULE or kind is types.SimpleNamespace:
        return [kind, *get_instance_dict(value).values()]
    return None
