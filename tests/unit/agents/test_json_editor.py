import json
import re
from collections import Counter
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from jupyter_rewind.agents.terminal.json_editor import list_comments, parse_json, update_json

_TEXTS = st.sampled_from(["a", "b", "// c", '/* "', "\\", "é,"])
_VALUES = st.recursive(
    st.none() | st.integers(2, 4) | _TEXTS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(_TEXTS, values, max_size=3),
    max_leaves=8,
)
_OBJECTS = st.dictionaries(_TEXTS, _VALUES, max_size=4)
_SEPARATORS = st.sampled_from(["", " ", "\n  ", '// {}, "\n', "/* {}], */", " // {}\r\n\t"])


@given(_OBJECTS, _OBJECTS, st.data())
def test_any_update_gives_the_value_and_keeps_every_comment(old, new, data):
    numbers, tokens = count(), re.findall(r'"(?:[^"\\]|\\.)*"|\w+|\S', json.dumps(old))
    text = "".join(token + data.draw(_SEPARATORS).format(next(numbers)) for token in tokens)
    assert parse_json(text, allows_comments=True) == old
    assert update_json(text, old) == text
    updated = update_json(text, new)
    assert parse_json(updated, allows_comments=True) == new
    assert Counter(list_comments(updated)) == Counter(list_comments(text))


def test_last_of_duplicate_keys_is_updated():
    assert json.loads(update_json('{"a": [1], "a": [2]}', {"a": [2, 3]})) == {"a": [2, 3]}
