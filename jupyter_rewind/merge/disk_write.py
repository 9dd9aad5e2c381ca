"""Merging a write to a notebook's file into the tab that has it open."""

from functools import cache

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import State
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import merge_states
from jupyter_rewind.notebook.composition import compose_notebook
from jupyter_rewind.notebook.outline import Notebook
from jupyter_rewind.storage.chunk_store import Ref


def merge_disk_write(
    objects: ObjectStore, path: str, tree_ref: Ref, base_ref: Ref, tab_ref: Ref, tab: Notebook
) -> Notebook:
    """Return `tab` with the changes from `base_ref` to the file `path` in the tree `tree_ref`.

    `tab` is stored as `tab_ref`, and was loaded from `base_ref`. A cell whose source both sides
    changed appears twice, the file's version second.
    """
    base, ours = State(tree_ref, {path: base_ref}), State(tree_ref, {path: tab_ref})
    policy = Policy(options=RestoreOptions(conflicts="keep-mine"), keep_both=True)
    write = merge_states(objects, base, ours, State(tree_ref), policy).notebook_writes.get(path)
    load = cache(lambda ref: tab if ref == tab_ref else objects.read_notebook(ref))
    return compose_notebook(write.patch, load) if write else tab
