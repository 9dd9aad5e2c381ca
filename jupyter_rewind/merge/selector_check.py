"""Finding an entry of `only` that names nothing, and the nearest name that exists."""

from collections.abc import Iterator, Sequence
lazy from difflib import get_close_matches

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import State, read_displayed_outline
from jupyter_rewind.merge.changes import NOTEBOOK_METADATA_NAME, ChangeKind, UnitId
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.selectors import Selector


def check_selectors(
    objects: ObjectStore, selectors: Sequence[Selector], plan: Plan, states: Sequence[State]
) -> Diagnostic | None:
    """Return an error for the first selector that matches no unit of `plan` or `states`."""
    for selector in selectors:
        names: set[str] = set()
        for unit in _iter_units(objects, selector, plan, states):
            keys = [unit.key, unit.qualified_key] if unit.name else []
            if unit.kind == ChangeKind.VARIABLE:
                if selector.matches_variables(keys, [unit.name]):
                    break
                names.add(unit.name)
            elif selector.matches_path(unit.path, keys):
                break
            names.add(unit.key if unit.name else unit.path)
        else:
            forms = (selector.text, *sorted(selector.paths))
            matches = (name for form in forms for name in get_close_matches(form, names, 1))
            if nearest := next(matches, None):
                return MergeCode.MISSPELLED_SELECTOR(name=selector.text, nearest=nearest)
            return MergeCode.UNKNOWN_SELECTOR(name=selector.text)
    return None


def _iter_units(
    objects: ObjectStore, selector: Selector, plan: Plan, states: Sequence[State]
) -> Iterator[UnitId]:
    """Yield the units that a selector may name, likely ones first. A file's has no name."""
    for change in (*plan.changes, *plan.declined):
        name = change.key[len(change.path) + 1 :].removeprefix(f"{change.kind}:")
        yield UnitId(change.kind, change.path, name)
    for state in states:
        for path, namespace in state.namespaces.items():
            yield from (UnitId(ChangeKind.VARIABLE, path, name) for name in namespace.variables)
        for path in {own.partition(".ipynb:")[0] + ".ipynb" for own in selector.paths}:
            if outline := read_displayed_outline(objects, state, path):
                yield UnitId(ChangeKind.NOTEBOOK, path, NOTEBOOK_METADATA_NAME)
                for number, cell in enumerate(outline.cells, 1):
                    names = filter(None, (str(number), f"was-{number}", cell.id))
                    yield from (UnitId(ChangeKind.CELL, path, name) for name in names)
    for state in states:
        yield from (
            UnitId(ChangeKind.FILE, path, "") for path, _ in objects.trees.walk(state.files)
        )
