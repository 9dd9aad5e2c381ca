"""Parsing JSON with comments, and changing its value while keeping its comments and layout."""

import json
import re
from typing import Any, NamedTuple, NoReturn

from jupyter_rewind.diagnostics.agents import HookSettingsCode

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|(//[^\r\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    """A member of an object or an element of an array, with its offsets in the text."""

    key: Any
    start: int
    value_start: int
    end: int


def parse_json(text: str, *, allows_comments: bool) -> Any:
    """Return the value of `text`, which is an empty object if `text` has none."""

    def reject_constant(constant: str) -> NoReturn:
        raise ValueError(HookSettingsCode.INVALID_CONSTANT(constant=constant))

    code = _blank_comments(text) if allows_comments else text
    return json.loads(code if code.strip() else "{}", parse_constant=reject_constant)


def list_comments(text: str) -> list[str]:
    """Return the comments in `text`, with their delimiters."""
    return [match[1] for match in _STRING_OR_COMMENT.finditer(text) if match[1]]


def update_json(text: str, value: Any) -> str:
    """Return `text` with the fewest items added, removed or replaced so that it holds `value`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _blank_comments(text).strip():
        text = f"{text.strip()}{newline}{{}}{newline}".lstrip()
    while True:
        editor = _Editor(text, newline)
        if (old := json.loads(editor.code)) == value:
            return text
        text = editor.apply_first_edit(len(editor.code) - len(editor.code.lstrip()), old, value)


def _blank_comments(text: str) -> str:
    """Return `text` with spaces for its comments, so that offsets and line numbers stay."""
    return _STRING_OR_COMMENT.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


class _Editor:
    """Makes one edit to a text."""

    def __init__(self, text: str, newline: str) -> None:
        self.text, self.code, self.newline = text, _blank_comments(text), newline
        indent = re.search(r'\n([ \t]+)"', self.code)
        self.indent_unit = indent[1] if indent else "  "

    def apply_first_edit(self, start: int, old: Any, new: Any) -> str:
        """Return the text with one edit that takes `old`, the value at `start`, towards `new`."""
        end = _DECODER.raw_decode(self.code, start)[1]
        if type(old) is not type(new) or not isinstance(old, dict | list):
            indent = self._get_indent(start)
            comments = list_comments(self.text[start:end])
            replacement = (self.newline + indent).join([*comments, self._format_value(new, indent)])
            return self.text[:start] + replacement + self.text[end:]
        items = self._list_items(start, end)
        # Of the members with one key, the last is in effect.
        for key, index in {item.key: index for index, item in enumerate(items)}.items():
            is_kept = key in new if isinstance(old, dict) else key < len(new)
            if is_kept and old[key] == new[key]:
                continue
            if not is_kept or (isinstance(old, list) and new[key] in old[key + 1 :]):
                return self._remove_item(items, index, start, end)
            return self.apply_first_edit(items[index].value_start, old[key], new[key])
        indent = self._get_indent(start) + self.indent_unit
        if isinstance(old, list):
            return self._append_item(items, start, end, self._format_value(new[len(old)], indent))
        key = next(key for key in new if key not in old)
        member = f"{json.dumps(key)}: {self._format_value(new[key], indent)}"
        return self._append_item(items, start, end, member)

    def _list_items(self, start: int, end: int) -> list[_Item]:
        items: list[_Item] = []
        offset = self._skip_separators(start + 1)
        while offset < end - 1:
            key, value_start = len(items), offset
            if self.code[start] == "{":
                key, key_end = _DECODER.raw_decode(self.code, offset)
                value_start = self._skip_separators(key_end)
            items.append(
                _Item(key, offset, value_start, _DECODER.raw_decode(self.code, value_start)[1])
            )
            offset = self._skip_separators(items[-1].end)
        return items

    def _append_item(self, items: list[_Item], start: int, end: int, item_text: str) -> str:
        text, indent = self.text, self._get_indent(start)
        # The item follows any comments that trail the last one.
        offset = len(text[: end - 1].rstrip())
        head = f"{text[: items[-1].end]},{text[items[-1].end : offset]}" if items else text[:offset]
        tail = (
            text[offset:] if "\n" in text[offset:end] else self.newline + indent + text[end - 1 :]
        )
        return head + self.newline + indent + self.indent_unit + item_text + tail

    def _remove_item(self, items: list[_Item], index: int, start: int, end: int) -> str:
        text, item = self.text, items[index]
        separator = self.newline + self._get_indent(item.start)
        head, tail = text[: item.start], text[item.end :]
        if index + 1 < len(items):
            comma = self.code.index(",", item.end)
            tail = text[item.end : comma] + text[comma + 1 :]
        elif index:
            comma = self.code.rindex(",", 0, item.start)
            head = text[:comma] + text[comma + 1 : item.start]
        comments = "".join(separator + c for c in list_comments(text[item.start : item.end]))
        if len(items) == 1 and not list_comments(text[start:end]):
            return text[: start + 1] + text[end - 1 :]
        kept = head.rstrip() + comments
        # A line comment must not swallow what followed the item on its line.
        needs_newline = "\n" in head[len(head.rstrip()) :] + comments and not tail.startswith(
            ("\r", "\n")
        )
        return kept + separator + tail.lstrip(" \t") if needs_newline else kept + tail

    def _skip_separators(self, offset: int) -> int:
        match = _SEPARATORS.match(self.code, offset)
        assert match
        return match.end()

    def _get_indent(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _format_value(self, value: Any, indent: str) -> str:
        text = json.dumps(value, indent=self.indent_unit, ensure_ascii=False)
        return text.replace("\n", self.newline + indent)
