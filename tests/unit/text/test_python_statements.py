import random

import pytest

from jupyter_rewind.diagnostics.merge import BrokenMergeCode
from jupyter_rewind.text import python_names
from jupyter_rewind.text.python_statements import split_statements
from jupyter_rewind.text.syntax import PYTHON, check_merged_text

STATEMENTS = [
    "import json\n\n# it's a comment (\n",
    '@cache\n\n@wraps(\nf)\ndef load():\n    """\nnot_code = (\n"""\n    return json.loads(a)\n',
    "if a:\n    b = 1\nelif b:\n    pass\nelse:\n    c = '\\'('\n",
    "try:\n    pass\nexcept OSError:\n    pass\nfinally:\n    pass\n",
    "a = [\nb, {\n'(': 1}]\n",
    "b = 1 + \\\nc\r\n",
    'c = f"{a["("]:{b}} {{" + rf"\\{a}"\n',
    "elsewhere = load()\n",
]


def test_a_source_splits_at_each_top_level_statement():
    assert split_statements("".join(STATEMENTS)) == STATEMENTS


@pytest.mark.parametrize("rest", ["!echo it's\na = 1\n", 'a = f"{f"{b}"}"\nb = 1\n', "a = (\nb\n"])
def test_the_rest_is_one_part_after_an_unknown_token(rest):
    assert split_statements(f"a = 1\nb = 2\n{rest}")[-1].endswith(rest)


def test_checking_by_statements_agrees_with_parsing_whole(monkeypatch):
    rng, lines, codes = random.Random(0), "".join(STATEMENTS).splitlines(keepends=True), set()
    ours = "".join(lines)
    for _ in range(150):
        edited, index = list(lines), rng.randrange(len(lines))
        edited[index : index + rng.randrange(3)] = rng.sample(
            [*lines, "d\n", '"""\n', "d = 1\n"], rng.randrange(3)
        )
        results = []
        for length in (0, 10**6):
            monkeypatch.setattr(python_names, "_MIN_SPLIT_LENGTH", length)
            results.append(check_merged_text(PYTHON, "".join(edited), ours, ours))
        assert results[0] == results[1], "".join(edited)
        codes.add(results[0] and results[0].code)
    assert codes == {None, BrokenMergeCode.INVALID.id, BrokenMergeCode.UNDEFINED_NAMES.id}


def test_a_merge_of_a_large_file_parses_only_what_it_touches(monkeypatch):
    sources, parse_names = [], python_names._parse_names
    monkeypatch.setattr(
        python_names, "_parse_names", lambda text: parse_names(sources.append(text) or text)
    )
    ours = "import json\n" + "".join(f"def f{n}():\n    return json.x{n}\n" for n in range(4000))
    assert check_merged_text(PYTHON, ours.replace("x2000", "y"), ours, ours) is None
    assert sum(map(len, sources)) < 200
    merged = ours.removeprefix("import json\n")
    assert check_merged_text(PYTHON, merged, ours, ours) == BrokenMergeCode.UNDEFINED_NAMES(
        names="json"
    )
