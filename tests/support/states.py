"""Workspace states and timelines that exist only in an object store."""

import json

from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.history.records import ActiveTurn, Attribution, Snapshot
from jupyter_rewind.history.state import State
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.notebook.composition import compose_notebook
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from tests.support.notebooks import create_cell

NOTEBOOK = "n.ipynb"


def create_notebook(sources, **metadata):
    """`sources` maps each cell's id to its source."""
    cells = [create_cell(source, id) for id, source in sources.items()]
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def store_notebook(objects, notebook):
    return objects.contents.put(json.dumps(notebook).encode(), notebook=True)


def create_state(objects, files=(), cells=(), variables=(), **metadata):
    """Each argument is a dict of strings. A value may also be a `TreeEntry` or a `Variable`."""
    entries = {NOTEBOOK: json.dumps(create_notebook(dict(cells), **metadata)), **dict(files)}
    tree_ref = None
    for path, entry in entries.items():
        if isinstance(entry, str):
            ref = objects.contents.put(entry.encode(), notebook=path == NOTEBOOK)
            entry = TreeEntry(EntryKind.FILE, 0o644, len(entry), ref)
        tree_ref = objects.trees.replace_entry(tree_ref, path, entry)
    captured = {
        name: Variable(value, value, name, by_user=False) if isinstance(value, str) else value
        for name, value in dict(variables).items()
    }
    return State(tree_ref, namespaces={NOTEBOOK: Namespace("process", captured)})


def create_timeline(objects, first, *edits):
    """Each edit is a thread, or None for the user, and the state after it."""
    states = [first, *(state for _, state in edits)]
    threads = enumerate((thread for thread, _ in edits), 1)
    turns = [(), *((ActiveTurn(thread, seq, ""),) if thread else () for seq, thread in threads)]
    snapshots = [
        Snapshot(id, state.files, attribution=Attribution(active_turns))
        for id, (state, active_turns) in enumerate(zip(states, turns, strict=True), 1)
    ]
    return Timeline(objects, snapshots, snapshots[0], lambda s: states[s.id - 1].namespaces)


def read_state(objects, state, plan=None):
    """Return the files, the list of cells and the variables of `state` after `plan`."""
    entries = {path: entry for path, _, entry in objects.trees.diff(None, state.files)}
    writes = plan.file_writes if plan else {}
    entries |= {path: write.new for path, write in writes.items()}
    notebook = objects.read_notebook(entries.pop(NOTEBOOK).ref)
    if plan and (write := plan.notebook_writes.get(NOTEBOOK)):
        notebook = compose_notebook(write.patch, objects.read_notebook)
    files = {
        path: objects.contents.get(entry.ref).decode()
        for path, entry in entries.items()
        if entry and entry.kind == EntryKind.FILE
    }
    namespace = state.namespaces[NOTEBOOK]
    variables = {name: namespace.get_value(name) for name in namespace.variables}
    for _, source, names in plan.variable_writes if plan else ():
        variables |= {name: source.get_value(name) for name in names}
    cells = [(cell["id"], cell["source"]) for cell in notebook["cells"]]
    return files, cells, {name: value for name, value in variables.items() if value}
