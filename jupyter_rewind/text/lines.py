"""Decoding text files, and splitting text into lines."""

import codecs
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")
_BOM = "\ufeff"
_UTF16_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def split_lines(text: str) -> list[str]:
    """Return the lines with their ends, which are LF, CRLF or CR.

    Unlike `str.splitlines`, this does not split at a form feed or a Unicode separator.
    """
    lines = text.splitlines(keepends=True)
    end_count = text.count("\n") + text.count("\r") - text.count("\r\n")
    is_exact = len(lines) == end_count + (not text.endswith(("\n", "\r")))
    return lines if is_exact else _LINE.findall(text)


def decode_versions(versions: Sequence[bytes]) -> tuple[list[str], str] | None:
    """Return the versions of a file as text, and an encoding that gives back the same bytes.

    Return None if one is binary. Latin-1 stands for any encoding other than UTF-8 and UTF-16.
    """
    utf16_encodings = {_UTF16_ENCODINGS.get(data[:2]) for data in versions if data}
    if len(utf16_encodings) > 1:
        return None
    utf16_encoding = next(iter(utf16_encodings), None)
    for encoding in [utf16_encoding] if utf16_encoding else ["utf-8", "latin-1"]:
        with suppress(UnicodeDecodeError):
            texts = [data.decode(encoding) for data in versions]
            # A PDF may have no NUL, and holds byte offsets that a merge would invalidate.
            is_binary = any("\0" in text or text.startswith("%PDF-") for text in texts)
            return None if is_binary else (texts, encoding)
    return None


class LineFormat(NamedTuple):
    """How a text is saved. It merges apart from the lines, so that converting it edits none."""

    has_bom: bool = False
    is_crlf: bool = False
    """Whether each CRLF is read as LF."""
    has_final_newline: bool = True

    def split_text(self, text: str) -> list[str]:
        """Return the lines of `text`, each with an end."""
        text = text.removeprefix(_BOM) if self.has_bom else text
        text = text.replace("\r\n", "\n") if self.is_crlf else text
        return split_lines(
            text if self.has_final_newline or not text else text + get_line_end(text)
        )

    def join_lines(self, lines: Iterable[str]) -> str:
        """Return the text for which `split_text` gives `lines`."""
        text = "".join(lines)
        text = text if self.has_final_newline else text.removesuffix("\n").removesuffix("\r")
        return _BOM * self.has_bom + (text.replace("\n", "\r\n") if self.is_crlf else text)


def get_line_end(text: str) -> str:
    """Return the first line end in `text`, or LF."""
    return match[0] if (match := _LINE_END.search(text)) else "\n"


def detect_formats(texts: Sequence[str]) -> list[LineFormat]:
    """Return the format of each version of a text. If one mixes line ends, all keep theirs."""
    is_uniform = all(
        "\r" not in text or text.count("\r") == text.count("\n") == text.count("\r\n")
        for text in texts
    )
    # A version with too little text to show its format has that of its neighbor.
    is_crlf = next(("\r" in text for text in texts if "\n" in text), False)
    formats = []
    for text in texts:
        is_crlf = "\r" in text if "\n" in text else is_crlf
        has_final_newline = text.endswith(("\n", "\r"))
        formats.append(LineFormat(text.startswith(_BOM), is_crlf and is_uniform, has_final_newline))
    return formats
