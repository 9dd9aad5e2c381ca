"""Pages, the omission of base64, and files as text."""

import base64
import json
import random

import pytest

from jupyter_rewind.api.inspection import ContentPage
from jupyter_rewind.commands.tools.answers import (
    MAX_PAGE_LENGTH,
    format_text_page,
    omit_base64,
    truncate_answer,
)
from jupyter_rewind.commands.tools.file_text import iter_file_text
from jupyter_rewind.diagnostics.mcp import McpCode
from tests.support.diagnostics import raises_code

DATA = random.Random(0).randbytes(57 * 20)
ENCODED = base64.b64encode(DATA).decode()
WRAPPED = base64.encodebytes(DATA).decode()


def read_text(path, *blocks, size=None):
    pages = (ContentPage(1, path, block, size or sum(map(len, blocks))) for block in blocks)
    return "".join(iter_file_text(pages, is_cell=False))


def test_pages_hold_every_line_once():
    lines = [f"line {number}" for number in range(1, 5001)]
    text = "\n".join(lines)
    pages = [format_text_page([text[:777], text[777:]], page) for page in (1, 2, 3, 4)]
    bodies, footers = zip(*(page.rsplit("\n", 1) for page in pages), strict=True)
    assert "\n".join(bodies) == text
    assert max(map(len, bodies)) <= MAX_PAGE_LENGTH
    first, last = (lines.index(line) + 1 for line in (bodies[1].split("\n")[i] for i in (0, -1)))
    assert footers[1] == str(McpCode.MORE_PAGES(page=2, next=3, first=first, last=last))
    assert footers[3].endswith("to 5000. It is the last.]")


def test_a_line_longer_than_a_page_is_split():
    text = "x, " * MAX_PAGE_LENGTH
    assert "".join(format_text_page([text], page).split("\n")[0] for page in (1, 2, 3)) == text


@pytest.mark.parametrize("page", [-1, 0, 2])
def test_a_missing_page_is_refused(page):
    with raises_code(McpCode.PAGE_NOT_FOUND):
        format_text_page(["short"], page)


def test_later_blocks_are_not_read():
    blocks = iter(["a\n" * MAX_PAGE_LENGTH * 2, "unread"])
    format_text_page(blocks, 1)
    assert list(blocks) == ["unread"]


def test_an_answer_without_pages_is_truncated():
    answer = truncate_answer("a\n" * MAX_PAGE_LENGTH)
    assert answer.endswith(str(McpCode.ANSWER_TRUNCATED()))
    assert len(answer) < MAX_PAGE_LENGTH + 100


@pytest.mark.parametrize(
    "text",
    [
        f'"image/png": "{ENCODED}"',
        f"![plot](data:image/png;base64,{ENCODED[:40]})",
        WRAPPED,
        json.dumps(WRAPPED),
        "".join(f"      +{line}\n" for line in WRAPPED.split()),
        "".join(f"      -{line}\n" for line in WRAPPED.split()),
    ],
    ids=["line", "uri", "wrapped", "escaped", "added", "removed"],
)
def test_base64_is_omitted(text):
    result = omit_base64(text)
    assert result.count("base64 omitted") == 1
    assert len(result) < 80


def test_wrapped_base64_is_omitted_behind_a_prefix():
    assert omit_base64(WRAPPED.replace("\n", "\n7 Plot| ")).count("base64 omitted") == 20


@pytest.mark.parametrize(
    "text", ["ACGT" * 100, "0123456789" * 40, f"{DATA[:32].hex()}\n" * 9, "/Users/me/Projects" * 5]
)
def test_other_long_words_stay(text):
    assert omit_base64(text) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_decoded_across_blocks(encoding):
    data = "caf\xe9\r\nna\xefve\r\n".encode(encoding)
    for index in range(4, len(data)):
        assert read_text("a.csv", data[:index], data[index:]) == "caf\xe9\nna\xefve\n"


def test_binary_data_is_only_described():
    assert read_text("a.png", b"\x89PNG\0\0") == str(McpCode.BINARY_FILE(path="a.png", size="6"))


@pytest.mark.parametrize("text", ['{"cells": [', '{"cells": [7]}', '{"cells": [{"source": 1}]}'])
def test_a_malformed_notebook_is_text(text):
    assert read_text("n.ipynb", text.encode()) == text


def test_a_huge_notebook_is_refused():
    with raises_code(McpCode.NOTEBOOK_TOO_LARGE):
        read_text("n.ipynb", b"{", size=10**9)
