"""The links, the inline commands and the generated parts of the manual."""

import re
import runpy
import shlex

import pytest

from jupyter_rewind.commands.grammar import CommandContext, parse_command
from tests.support.manual_pages import ALL_PAGES, PROJECT, USER_PAGES, get_page_id


def read_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_links(page):
    """Return the file and the anchor of each relative link in `page`."""
    links = (link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", read_prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in links]


@pytest.mark.parametrize("page", [*ALL_PAGES, PROJECT / "CHANGELOG.md"], ids=get_page_id)
def test_links_resolve(page):
    for file, anchor in list_links(page):
        assert file.exists()
        assert not anchor or anchor in list_anchors(file), file


def test_index_links_to_every_page():
    index = PROJECT / "docs/README.md"
    linked_files = {file for file, _ in list_links(index)}
    assert set(ALL_PAGES) - linked_files == {PROJECT / "README.md", index}


@pytest.mark.parametrize("page", USER_PAGES, ids=get_page_id)
def test_inline_commands_parse(page):
    for line in re.findall(r"`[^`\n]*?(?:%|/|jupyter )rewind ([^`\n]+)`", read_prose(page)):
        # These have placeholders or alternatives.
        if not re.search(r"[|\[]|\b[A-Z]{3}", line):
            parse_command(shlex.split(line.removesuffix(")")), CommandContext(in_shell=True))


def test_generated_reference_is_current():
    generator = runpy.run_path(str(PROJECT / "docs/generate_reference.py"))
    for page in generator["PAGES"]:
        text = page.read_text()
        assert generator["regenerate_text"](text) == text, "run docs/generate_reference.py"
