"""Detecting a merged text that is broken, although both of its inputs are intact."""

import csv
import io
import json
import posixpath
from collections.abc import Callable, Iterable
from functools import partial
lazy import tomllib

lazy import yaml

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.merge import BrokenMergeCode
from jupyter_rewind.text.python_names import PythonNames, find_python_names, is_harmless_edit

PYTHON = "Python"
_LANGUAGES = {
    **dict.fromkeys([".py", ".pyi", ".pyw", ".ipy"], PYTHON),
    **dict.fromkeys([".json", ".geojson"], "JSON"),
    **dict.fromkeys([".yaml", ".yml"], "YAML"),
    **dict.fromkeys([".csv", ".tsv"], "CSV"),
    ".toml": "TOML",
}
_CSV_DELIMITERS = ",;\t|"


def get_language(path: str) -> str | None:
    """Return the language that `check_merged_text` checks for the file `path`, or None."""
    return _LANGUAGES.get(posixpath.splitext(path)[1].lower())


def check_merged_text(
    language: str | None, merged: str, ours: str, theirs: str, context: Iterable[str] = ()
) -> Diagnostic | None:
    """Return why `merged` is broken, or None if it is not or if an input already is.

    `context` has other Python sources that share its global names, such as a notebook's cells.
    """
    merged, *inputs = (text.removeprefix("\ufeff") for text in (merged, ours, theirs))
    if language == PYTHON:
        return _check_python(merged, inputs, context)
    if language is None:
        return None
    parse = _get_parser(language, inputs[0])
    if _is_valid(parse, merged) or not all(_is_valid(parse, text) for text in inputs):
        return None
    is_csv = language == "CSV"
    return BrokenMergeCode.UNEVEN_ROWS() if is_csv else BrokenMergeCode.INVALID(language=language)


def _check_python(merged: str, inputs: list[str], context: Iterable[str]) -> Diagnostic | None:
    if is_harmless_edit(inputs[0], merged):
        return None
    names = find_python_names(merged)
    if names is None:
        is_broken = all(find_python_names(text) is not None for text in inputs)
        return BrokenMergeCode.INVALID(language=PYTHON) if is_broken else None
    undefined = names.undefined
    # A name that an input uses without defining it comes from elsewhere.
    for text in inputs:
        if undefined:
            input_names = find_python_names(text)
            undefined = undefined - input_names.undefined if input_names else frozenset()
    for text in context if undefined else ():
        undefined -= (find_python_names(text) or PythonNames()).defined
    return (
        BrokenMergeCode.UNDEFINED_NAMES(names=", ".join(sorted(undefined))) if undefined else None
    )


def _get_parser(language: str, sample: str) -> Callable[[str], object]:
    match language:
        case "JSON":
            return json.loads
        case "TOML":
            return tomllib.loads
        case "YAML":
            return _parse_yaml
    header = sample.partition("\n")[0]
    return partial(_parse_csv, delimiter=max(_CSV_DELIMITERS, key=header.count))


def _is_valid(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError, RecursionError, csv.Error:
        return False
    return True


def _parse_csv(text: str, delimiter: str) -> None:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    if len(column_counts := set(map(len, rows)) - {0}) > 1:
        raise ValueError(f"rows have different column counts: {column_counts}")


def _parse_yaml(text: str) -> None:
    """Read only events, which constructs no object and accepts any tag."""
    anchors = set()
    try:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            if not isinstance(event, yaml.AliasEvent):
                anchors.add(getattr(event, "anchor", None))
            elif event.anchor not in anchors:
                raise ValueError(f"undefined alias {event.anchor}")
    except yaml.YAMLError as error:
        raise ValueError(error) from error
