"""A notebook reduced to its units, so that versions can be compared without their outputs."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_intdigest
lazy import nbformat

from jupyter_rewind.diagnostics.history import NotebookCode

type Notebook = dict[str, Any]

_MAX_CACHED_CELLS = 20_000
# Opening, running or saving a notebook writes these, and none of those is an edit.
_VOLATILE_NOTEBOOK_METADATA = {"language_info", "orig_nbformat", "orig_nbformat_minor", "signature"}
EXECUTION_METADATA_KEYS = {"trusted", "execution", "ExecuteTime"}
"""The keys of a cell's metadata that are merged with its outputs."""
_CELL_DEFAULTS: dict[str, object] = {
    "collapsed": False,
    "deletable": True,
    "editable": True,
    "jupyter": {},
    "scrolled": False,
    "slideshow": {"slide_type": ""},
    "tags": [],
}


class CellOutline(NamedTuple):
    """A cell's text, and the digests `source`, `outputs` and `metadata` of its parts."""

    id: str | None
    """None if it has none, or shares it with another cell."""
    text: str
    source: str
    """Includes the cell's type and attachments."""
    outputs: str
    metadata: str
    error: str | None = None


@dataclass(frozen=True)
class Outline:
    """The digest of a notebook's metadata, and the outline of each cell."""

    metadata: str
    cells: tuple[CellOutline, ...]

    def get_edit_key(self) -> object:
        """Return a value that running or saving the notebook does not change."""
        return self._edit_key

    def get_content_key(self) -> object:
        """Return a value that also covers outputs, but not ids or JSON layout."""
        return self._edit_key, self._output_key

    @cached_property
    def _edit_key(self) -> object:
        return self.metadata, tuple(map(attrgetter("source", "metadata"), self.cells))

    @cached_property
    def _output_key(self) -> object:
        return tuple([(cell.outputs, "# %rewind" in cell.text) for cell in self.cells])


def is_notebook(path: str) -> bool:
    """Return whether `path` has a notebook's extension."""
    return path[-6:].lower() == ".ipynb"


def parse_notebook(data: bytes | bytearray) -> Notebook:
    """Return `data` as nbformat 4, or raise `ValueError` if it is not a notebook."""
    try:
        # Plain JSON keeps what a merge must not lose, and importing nbformat takes a second.
        notebook = json.loads(data)
    except RecursionError:
        raise ValueError(NotebookCode.NESTED_TOO_DEEPLY()) from None
    if isinstance(notebook, dict) and "worksheets" in notebook:
        notebook = _upgrade_notebook(notebook)
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise ValueError(NotebookCode.NO_CELL_LIST())
    return notebook


def _upgrade_notebook(old: Notebook) -> Notebook:
    try:
        notebook: Notebook = nbformat.convert(nbformat.reader.reads(json.dumps(old)), 4)
        for cell in notebook["cells"]:
            # Each conversion generates new ids.
            cell.pop("id", None)
    except Exception as error:
        raise ValueError(NotebookCode.MALFORMED_OLD_FORMAT()) from error
    return {**notebook, "nbformat_minor": 4}


class OutlineParser:
    """Caches outlines by each cell's JSON, so that only changed cells are parsed."""

    def __init__(self) -> None:
        self._cache: dict[int, CellOutline] = {}

    def parse_outline(self, data: bytes | bytearray) -> Outline:
        """Return the outline of `data`, or raise `ValueError` if it is not a notebook."""
        notebook = parse_notebook(data)
        texts = [json.dumps(cell).encode() for cell in notebook["cells"]]
        digests = list(map(xxh3_128_intdigest, texts))
        return self.build_outline(notebook.get("metadata", {}), digests, texts.__getitem__)

    def build_outline(
        self, metadata: Any, digests: Sequence[int], read_cell: Callable[[int], bytes | memoryview]
    ) -> Outline:
        """`digests` identify the JSON of each cell, which `read_cell` returns by index."""
        if len(self._cache) > _MAX_CACHED_CELLS + len(digests):
            self._cache = {}
        cache, cells = self._cache, []
        try:
            for index, digest in enumerate(digests):
                if not (cell := cache.get(digest)):
                    cell = cache[digest] = _create_cell_outline(json.loads(bytes(read_cell(index))))
                cells.append(cell)
            return Outline(_digest_notebook_metadata(metadata), _clear_duplicate_ids(cells))
        except TypeError, KeyError, AttributeError, RecursionError:
            raise ValueError(NotebookCode.MALFORMED_CELLS()) from None


def _digest_notebook_metadata(metadata: Mapping[str, Any]) -> str:
    kept = {key: value for key, value in metadata.items() if key not in _VOLATILE_NOTEBOOK_METADATA}
    kept["kernelspec"] = (kept.get("kernelspec") or {}).get("name") or "python3"
    return _compute_digest(kept)


def _clear_duplicate_ids(cells: list[CellOutline]) -> tuple[CellOutline, ...]:
    ids = [cell.id for cell in cells if cell.id]
    if len(set(ids)) == len(ids):
        return tuple(cells)
    id_counts = Counter(ids)
    return tuple(c if not c.id or id_counts[c.id] == 1 else c._replace(id=None) for c in cells)


def serialize_json(value: object) -> bytes:
    """Return `value` as JSON, in the layout that Jupyter saves."""
    dump = partial(json.dumps, value, sort_keys=True, ensure_ascii=False)
    try:
        # Several times faster than `indent`, which disables the C encoder of `json`.
        return msgspec.json.format(dump().encode(), indent=1)
    except ValueError:
        # It holds NaN, or a lone surrogate, which becomes the escape that it was read from.
        return dump(indent=1).encode(errors="backslashreplace")


def join_lines(value: Any) -> Any:
    """Return a list of lines as one string, and any other value unchanged."""
    if isinstance(value, list) and all(type(line) is str for line in value):
        return "".join(value)
    return value


def _create_cell_outline(cell: Mapping[str, Any]) -> CellOutline:
    text = "".join(cell.get("source") or "")
    # Editors change line ends on opening, and a `%rewind` that has run is commented out.
    normalized_text = text.replace("\r\n", "\n").replace("pass  # %rewind", "%rewind")
    normalized_text = normalized_text.replace("# %rewind", "%rewind")
    attachments = {
        name: _digest_mime_bundle(data) for name, data in (cell.get("attachments") or {}).items()
    }
    outputs = cell.get("outputs") or []
    errors = [f"{o.get('ename')}: {o.get('evalue')}" for o in outputs if "ename" in o]
    return CellOutline(
        id=cell["id"] if isinstance(cell.get("id"), str) else None,
        text=text,
        source=_compute_digest([cell.get("cell_type"), normalized_text, attachments]),
        outputs=_compute_digest(
            [cell.get("execution_count"), list(map(_normalize_output, outputs))]
        ),
        metadata=_compute_digest(_normalize_cell_metadata(cell.get("metadata") or {})),
        error=errors[0][:200] if errors else None,
    )


def _normalize_cell_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in metadata.items() if key not in EXECUTION_METADATA_KEYS}
    if isinstance(view := kept.get("jupyter"), dict):
        # JupyterLab copies `collapsed` and `outputs_hidden` into each other.
        kept["collapsed"] = kept.get("collapsed") or view.get("outputs_hidden") or False
        kept["jupyter"] = {k: v for k, v in view.items() if v and k != "outputs_hidden"}
    return {key: value for key, value in kept.items() if _CELL_DEFAULTS.get(key, ...) != value}


def _normalize_output(output: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **output,
        "text": join_lines(output.get("text")),
        "data": _digest_mime_bundle(output.get("data") or {}),
        "metadata": output.get("metadata") or {},
        "transient": None,
    }


def _digest_mime_bundle(data: Mapping[str, Any]) -> dict[str, Any]:
    texts = {kind: join_lines(value) for kind, value in data.items()}
    return {k: _digest_text(v) if type(v) is str else v for k, v in texts.items()}


def _digest_text(text: str) -> str:
    return xxh3_64_hexdigest(text.encode(errors="surrogatepass"))


def _compute_digest(value: object) -> str:
    return xxh3_64_hexdigest(json.dumps(_normalize_numbers(value), sort_keys=True).encode())


def _normalize_numbers(value: object) -> object:
    """Convert whole floats to ints, since a browser writes 1.0 as 1."""
    if isinstance(value, dict):
        return {key: _normalize_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalize_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def get_language_name(notebook: Notebook) -> str:
    """Return the language of the notebook's kernel in lower case, by default `python`."""
    metadata = notebook.get("metadata") or {}
    for section, key in (("kernelspec", "language"), ("language_info", "name")):
        if isinstance(values := metadata.get(section), dict) and values.get(key):
            return str(values[key]).lower()
    return "python"
