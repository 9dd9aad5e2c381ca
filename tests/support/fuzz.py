"""Inputs for the parsers: any JSON, and mutations of valid messages."""

import json

from hypothesis import strategies as st

_KEYS = ["cells", "worksheets", "source", "outputs", "metadata", "id", "data", "nbformat"]
_EDGE_CASE_STRINGS = [
    "",
    ".",
    "..",
    "/",
    "a/../..",
    "\0",
    "\ud800",
    "\udcff",
    "\x1b[2J",
    "a\nb",
    "x" * 5000,
]

TEXT = st.text(max_size=3) | st.sampled_from(_EDGE_CASE_STRINGS)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS), inner),
    max_leaves=20,
)


@st.composite
def mutate_json(draw, value):
    """Draw `value` with one part of it, at any depth, replaced or removed."""
    keys = list(value) if isinstance(value, dict) else []
    keys = range(len(value)) if isinstance(value, list) else keys
    if not keys:
        return draw(TEXT if isinstance(value, str) else JSON)
    copy, key = value.copy(), draw(st.sampled_from(keys))
    match draw(st.sampled_from(["drop", "replace", "descend", "descend"])):
        case "drop":
            del copy[key]
        case "replace":
            copy[key] = draw(JSON)
        case "descend":
            copy[key] = draw(mutate_json(value[key]))
    return copy


@st.composite
def generate_frames(draw, examples):
    """Draw the bytes of one of these JSON messages, mostly mutated, or of something else."""
    message = draw(st.sampled_from(examples))
    kind = draw(
        st.sampled_from(["valid", "valid", *["mutated"] * 5, "twice", "truncated", "other"])
    )
    for _ in range({"mutated": 1, "twice": 2}.get(kind, 0)):
        message = draw(mutate_json(message))
    data = json.dumps(message).encode()
    if kind == "truncated":
        return data[: draw(st.integers(0, len(data)))] + draw(st.binary(max_size=3))
    if kind == "other":
        return draw(st.binary() | JSON.map(json.dumps).map(str.encode) | st.just(b"[" * 100_000))
    return data
