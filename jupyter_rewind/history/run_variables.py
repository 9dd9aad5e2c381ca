"""The stored namespaces of a kernel process, and mixtures of them."""

from collections.abc import Iterator, Mapping

from jupyter_rewind.history.namespace import Namespace, is_process_state
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.kernel.database_names import is_optional_database
from jupyter_rewind.kernel.setting_names import ALL_KEYS, MARKER, is_setting, parse_setting_name


def find_namespace(
    objects: ObjectStore, records: RecordReader, snapshot_id: int | None, process: str
) -> Namespace | None:
    """Return the namespace of `process` in a snapshot, or None if it has expired.

    A `snapshot_id` of None stands for the start of the process.
    """
    if snapshot_id is None:
        return Namespace(process)
    namespaces = map(objects.get_namespace, filter(None, records.namespaces.get(snapshot_id) or ()))
    return next((namespace for namespace in namespaces if namespace.process == process), None)


def is_value_known(name: str, namespace: Namespace) -> bool:
    """Return whether `namespace` tells the value of `name`, if only by omitting it."""
    variables = namespace.variables
    if name in variables or not is_process_state(name):
        return True
    # With no variable at all, no kernel was running.
    omits_defaults = not variables or MARKER in variables
    if is_setting(name):
        unreadable_name = str(parse_setting_name(name)._replace(key=ALL_KEYS))
        return omits_defaults and unreadable_name not in variables
    return omits_defaults and is_optional_database(name)


def list_changed_names(before: Namespace, after: Namespace) -> list[str]:
    """Return the variables that differ. Process state that either side lacks can be unknown."""
    return [
        name
        for name in after.variables | before.variables
        if before.get_value(name) != after.get_value(name)
        and is_value_known(name, before)
        and is_value_known(name, after)
    ]


def overlay_namespace(base: Namespace, sources: Mapping[str, Namespace]) -> Namespace:
    """Return `base` with each variable of `sources` as in its namespace, which may lack it."""
    variables, groups = dict(base.variables), dict(base.groups)
    for name, source in sources.items():
        variables.pop(name, None)
        if variable := source.variables.get(name):
            variables[name] = variable
            if variable.group:
                groups[variable.group] = source.groups[variable.group]
    return Namespace(base.process, variables, groups)


def iter_last_captures(
    objects: ObjectStore, records: RecordReader, path: str
) -> Iterator[tuple[int, Namespace]]:
    """Yield the snapshot id and last namespace of each kernel process of `path`, newest first."""
    snapshot, seen_refs, processes = records.snapshots.get_last(), set(), set()
    while snapshot:
        refs = dict(zip(snapshot.kernels, records.namespaces.get(snapshot.id) or (), strict=False))
        if (ref := refs.get(path)) and ref not in seen_refs:
            seen_refs.add(ref)
            namespace = objects.get_namespace(ref)
            if not namespace.missing and namespace.process not in processes:
                processes.add(namespace.process)
                yield snapshot.id, namespace
        snapshot = records.snapshots.get_previous(snapshot.id)
