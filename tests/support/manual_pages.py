"""The pages of the manual, and the examples in them.

| Block | Is |
|---|---|
| `console` | Shell commands after `$ `, each followed by its output |
| `ipython` | Cells after `In [N]: `, each followed by its output |
| `sh` | Commands that other tests run, such as the install |
| Any other language | A file, which a comment in its first line names |
| An HTML comment that starts with `setup` | Calls of `ExampleSession`'s methods |

A line `...` in an output stands for any lines. An output that a page omits is not compared.
"""

import re
from dataclasses import dataclass
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

PROJECT = Path(__file__).parents[2]
ALL_PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
USER_PAGES = [page for page in ALL_PAGES if page.parent != PROJECT / "docs"]

_BLOCK_PATTERN = re.compile(
    r"^(?:```(?P<language>\w*)\n(?P<text>.*?)^```|<!-- setup\s(?P<setup>.*?)-->)", re.M | re.S
)
_INPUT_PATTERNS = {
    "console": re.compile(r"^\$ (.*)\n", re.M),
    "ipython": re.compile(r"^In \[\d+\]: (.*(?:\n +\.\.\.: .*)*)\n", re.M),
}


@dataclass(frozen=True)
class Example:
    """One command, cell, file or setup comment."""

    language: str
    source: str
    output: str = ""
    output_offset: int = 0
    """The index of `output` in the page's text."""

    @property
    def file_name(self):
        is_file = self.language not in ("setup", "sh", *_INPUT_PATTERNS)
        return re.match(r"# (\S+)\n", self.source)[1] if is_file else None

    def matches_output(self, actual):
        return OutputChecker().check_output(f"{self.output}\n", f"{actual}\n", ELLIPSIS)


def get_page_id(page):
    return page.relative_to(PROJECT).as_posix()


def parse_examples(text):
    assert "```" not in _BLOCK_PATTERN.sub("", text), "a code fence is malformed"
    examples = []
    for block in _BLOCK_PATTERN.finditer(text):
        if block["language"] in _INPUT_PATTERNS:
            examples += _parse_transcript(block)
        else:
            language = "setup" if block["setup"] else block["language"]
            examples.append(Example(language, block["setup"] or block["text"]))
    return examples


def read_example_file(page_id, file_name):
    examples = parse_examples((PROJECT / page_id).read_text())
    (source,) = (example.source for example in examples if example.file_name == file_name)
    return source


def _parse_transcript(block):
    language, text = block["language"], block["text"]
    inputs = list(_INPUT_PATTERNS[language].finditer(text))
    assert inputs[0].start() == 0, f"a {language} block must start with a prompt: {text}"
    for match, end in zip(inputs, [*(m.start() for m in inputs[1:]), len(text)], strict=True):
        source = re.sub(r"\n +\.\.\.: ", "\n", match[1])
        output = text[match.end() : end].rstrip()
        yield Example(language, source, output, block.start("text") + match.end())
