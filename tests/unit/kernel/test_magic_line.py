from types import SimpleNamespace

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from jupyter_rewind.kernel.cell import comment_out_magic
from jupyter_rewind.kernel.magic_line import comment_out_lines, compute_line_digest, strip_comment


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("3  # it's {broken}", "3"),
        ("#only a comment", ""),
        ("save don't keep # it's", "save don't keep"),
        ("save fix #12 in C#", "save fix #12 in C#"),
        ('save "a # b" # c', 'save "a # b"'),
        ("trace df[f'a # {x}'] # c", "trace df[f'a # {x}']"),
    ],
)
def test_trailing_comment_is_stripped(line, expected):
    assert strip_comment(line) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("%rewind save  # note\n%rewind list", "# %rewind save  # note\n%rewind list"),
        ("if x:\n    %rewind save\ny", "if x:\n    pass  # %rewind save\ny"),
        ("if x:\n    y\n    %rewind save", "if x:\n    y\n    # %rewind save"),
        ("if x:\n    %rewind save\n\n    y", "if x:\n    # %rewind save\n\n    y"),
        ("if (x and\n    y):\n    %rewind save", "if (x and\n    y):\n    pass  # %rewind save"),
        (
            "if x:\n\t%rewind save\n\t%rewind save\nelse:\n\t%rewind 1",
            "if x:\n\tpass  # %rewind save\n\t# %rewind save\nelse:\n\t%rewind 1",
        ),
        ("%rewind \\\n  save\ny", "# %rewind \\\n#   save\ny"),
        ("# %rewind save\nprint('%rewind save')", "# %rewind save\nprint('%rewind save')"),
    ],
)
def test_only_the_used_line_is_commented_out(source, expected):
    assert comment_out_lines(source, {compute_line_digest("save")}) == expected
    compile(TransformerManager().transform_cell(expected), "cell", "exec")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("%rewind 1\n%rewind 2\n%rewind 3", "# %rewind 1\n# %rewind 2\n%rewind 3"),
        ("def f():\n    g()\n\nf()", "# def f():\n#     g()\n\n# f()"),
    ],
)
def test_cell_keeps_the_lines_that_earlier_calls_commented_out(source, expected):
    replacements, request = [], {"header": {"msg_id": source}, "content": {"code": source}}
    shell = SimpleNamespace(
        kernel=SimpleNamespace(
            get_parent=lambda _: request, send_response=lambda *_: None, iopub_socket=None
        ),
        set_next_input=lambda text, replace: replacements.append(text),
    )
    for line in ("1", "2", "1"):
        comment_out_magic(shell, line)
    assert replacements[-1] == expected
