"""Merging cells and text files by lines: hunks, formats, the guard, revert and cherry-pick."""

import codecs
from copy import replace

import pytest

from jupyter_rewind.diagnostics.history import ConflictCode
from jupyter_rewind.diagnostics.merge import BrokenMergeCode, MergeCode
from jupyter_rewind.errors import UsageError
from jupyter_rewind.history.edit_log import CellPart, EditEvent
from jupyter_rewind.history.line_history import blame_file
from jupyter_rewind.history.records import Attribution, RestoreRecord
from jupyter_rewind.merge import text_files
from jupyter_rewind.merge.changes import HunkChoice
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import merge_states
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from tests.support.states import NOTEBOOK, create_state, create_timeline, read_state

USER = None


class History:
    """The versions of the file `path`. An edit is a thread or `USER`, and the content after it."""

    def __init__(self, objects, first, *edits, path="f"):
        self.objects, self.path = objects, path
        edits = [(author, self.create_state(content)) for author, content in edits]
        self.timeline = create_timeline(objects, self.create_state(first), *edits)

    def create_state(self, content):
        if content is None:
            return create_state(self.objects)
        data = content if isinstance(content, bytes) else content.encode()
        entry = TreeEntry(EntryKind.FILE, 0o644, len(data), self.objects.contents.put(data))
        return create_state(self.objects, {self.path: entry})

    def mark_restore(self, snapshot_id, target_id):
        attribution = Attribution(restore=RestoreRecord("A", target_id, frozenset({self.path})))
        snapshots = self.timeline.snapshots
        snapshots[snapshot_id - 1] = replace(snapshots[snapshot_id - 1], attribution=attribution)

    def merge(self, target_id=1, *, policy=None, **options):
        """Return the bytes after the merge, and set `plan`."""
        timeline = replace(self.timeline, target=self.timeline.snapshots[target_id - 1])
        ours, theirs = map(timeline.get_state, (timeline.snapshots[-1], timeline.target))
        policy = Policy("A", RestoreOptions(**options), **(policy or {}))
        self.plan = merge_states(self.objects, timeline, ours, theirs, policy)
        write = self.plan.file_writes.get(self.path)
        entry = write.new if write else self.objects.trees.find_entry(ours.files, self.path)
        return entry and self.objects.contents.get(entry.ref)


def create_letter_history(objects, first, *edits):
    """Each letter of a version is a line."""
    edits = [(author, "".join(f"{letter}\n" for letter in text)) for author, text in edits]
    return History(objects, "".join(f"{letter}\n" for letter in first), *edits)


def merge_letters(history, *arguments, **options):
    return history.merge(*arguments, **options).decode().replace("\n", "")


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([("A", "Abcde"), (USER, "AbcdeU")], "abcdeU"),
        ([("A", "Abcde"), ("B", "AbCde"), ("A", "AbCdE"), (USER, "AbCdE")], "abCde"),
        # The thread's edit only touches an earlier one.
        ([(USER, "abcdeU"), ("A", "abcdeUX")], "abcdeU"),
        # The thread deleted the user's line.
        ([("A", "Abcde"), (USER, "AbcdeU"), ("A", "Abcde")], "abcdeU"),
        ([(USER, "abcdeU"), ("A", "abcde")], "abcdeU"),
        # The user stashed both edits, and brought them back.
        ([("A", "Abcde"), (USER, "AbcdeU"), (USER, "abcde"), (USER, "AbcdeU")], "abcdeU"),
        ([("A", "Abcde"), (USER, "AbcdeU"), ("A", "abcde"), ("A", "AbcdeU")], "abcdeU"),
        # The user took back one of the thread's edits.
        ([("A", "AbcdE"), (USER, "abcdE")], "abcde"),
    ],
)
def test_only_the_threads_lines_go_back(objects, edits, expected):
    history = create_letter_history(objects, "abcde", *edits)
    for choice in ("stop", "keep-mine", "overwrite"):
        assert merge_letters(history, conflicts=choice) == expected
        assert not any(change.hunks for change in history.plan.changes)
        assert not history.plan.conflicts + history.plan.declined


def test_each_hunk_has_both_versions_and_its_own_choice(objects):
    edits = ("A", "XAbCdEfg"), (USER, "XUbCdEfgV"), ("B", "XUbCdWfgV")
    history = create_letter_history(objects, "abcdefg", *edits)
    assert merge_letters(history, detail=True) == "abcdefgV"
    (change,) = history.plan.conflicts
    assert [(h.key, h.line, h.their_line, h.mine, h.theirs) for h in change.hunks] == [
        ("f#1", 1, 1, "X\nU\n", "a\n"),
        ("f#2", 6, 5, "W\n", "e\n"),
    ]
    reasons = [ConflictCode.CHANGED_BY_USER(), ConflictCode.CHANGED_BY_THREAD(thread="B")]
    assert [hunk.diagnostic for hunk in change.hunks] == reasons
    token = history.plan.token

    assert merge_letters(history, conflicts="keep-mine") == "XUbcdWfgV"
    assert "B" not in history.plan.foreign_changes
    choices = {"f": "keep-mine", "f#2": "overwrite"}
    assert merge_letters(history, choices=choices) == "XUbcdefgV"
    assert (list(history.plan.foreign_changes), history.plan.token) == (["B"], token)

    assert merge_letters(history, hunk_texts={"f#1": "Y\r\nZ"}, detail=True) == "YZbcdefgV"
    (change,) = history.plan.conflicts
    assert [hunk.choice for hunk in change.hunks] == [HunkChoice.EDITED, HunkChoice.STOP]
    assert change.new == "Y\nZ\nb\nc\nd\ne\nf\ng\nV\n"


def test_text_typed_into_a_hunk_is_the_users(objects):
    edits = ("A", "Abc"), (USER, "Ubc"), (USER, "Tbc"), ("A", "TbC")
    history = create_letter_history(objects, "abc", *edits)
    history.mark_restore(4, target_id=1)
    assert (merge_letters(history), history.plan.conflicts) == ("abc", history.plan.changes)
    assert merge_letters(history, conflicts="keep-mine") == "Tbc"


def test_deleting_a_file_asks_about_text_typed_into_a_hunk(objects):
    history = History(objects, None, ("A", "x\na\n"), ("A", "x\nb\n"), (USER, "x\ntyped\n"))
    history.mark_restore(4, target_id=2)
    history.merge()
    assert [hunk.mine for c in history.plan.conflicts for hunk in c.hunks] == ["x\ntyped\n"]
    assert history.merge(conflicts="overwrite") is None


def test_restore_changes_no_lines_author(objects):
    edits = ("A", "Abc"), (USER, "AbcU"), (USER, "abc"), (USER, "AbcU")
    history = create_letter_history(objects, "abc", *edits)
    history.mark_restore(4, target_id=1)
    history.mark_restore(5, target_id=3)
    assert (merge_letters(history), history.plan.conflicts) == ("abcU", [])
    blamed = [edit and edit.snapshot_id for _, edit in blame_file(history.timeline, "f")]
    assert blamed == [2, None, None, 3]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n", 2).encode(),
        lambda text: text.encode("latin-1"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.removesuffix("\n").encode(),
    ],
    ids=["CRLF", "CR", "mixed", "Latin-1", "BOM", "UTF-16", "no final newline"],
)
def test_merge_keeps_the_files_encoding_and_line_ends(objects, encode):
    old, new, paragraph = "café\nà\x85\n", "thé\nà\x85\n", "\nmère\n"
    edits = ("A", encode(new)), (USER, encode(new + paragraph))
    history = History(objects, encode(old), *edits)
    assert (history.merge(), history.plan.conflicts) == (encode(old + paragraph), [])


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (["a\r\nb\r\n", "A\nb\n", "A\nb\nU\n"], b"a\r\nb\r\nU\r\n"),
        (["a\nb\n", "A\nb\n", "\ufeffA\r\nb\r\n"], b"\xef\xbb\xbfa\r\nb\r\n"),
        (["a\nb", "A\nb\n", "A\nb\nU\n"], b"a\nb\nU\n"),
    ],
)
def test_converting_line_ends_edits_no_line(objects, versions, expected):
    history = History(objects, versions[0], ("A", versions[1]), (USER, versions[2]))
    assert (history.merge(), history.plan.conflicts) == (expected, [])


def test_edited_hunk_takes_the_files_format_or_is_refused(objects):
    history = History(objects, b"a\r\n\xe9\r\n", ("A", b"A\r\n\xe9\r\n"), (USER, b"U\r\n\xe9\r\n"))
    assert history.merge(hunk_texts={"f#1": "è\nx"}) == b"\xe8\r\nx\r\n\xe9\r\n"
    with pytest.raises(UsageError) as error:
        history.merge(hunk_texts={"f#1": "日"})
    assert error.value.diagnostic == MergeCode.UNENCODABLE_HUNK(key="f")


@pytest.mark.parametrize("middle", ["\0", "long" * 20])
def test_binary_or_large_file_is_one_unit(objects, monkeypatch, middle):
    monkeypatch.setattr(text_files, "MAX_TEXT_BYTES", 50)
    versions = [f"{first}\n{middle}\n{last}\n" for first, last in ("ab", "Ab", "AB")]
    history = History(objects, versions[0], ("A", versions[1]), (USER, versions[2]))
    assert history.merge() == versions[0].encode()
    assert [change.hunks for change in history.plan.conflicts] == [()]


@pytest.mark.parametrize("content", ["a\n", "\0"])
def test_users_file_that_a_later_turn_deleted_comes_back_and_stays(objects, content):
    history = History(objects, None, (USER, content), ("A", None))
    assert (history.merge(), history.plan.conflicts) == (content.encode(), [])
    history = History(objects, None, (USER, content), ("A", None), (USER, content))
    history.mark_restore(4, target_id=1)
    assert (history.merge(), history.plan.conflicts) == (content.encode(), [])


def test_deleting_a_file_is_decided_as_a_whole(objects):
    history = History(objects, None, ("A", "a\nb\n"), (USER, "a\nb\nU\n"))
    assert (history.merge(), [c.hunks for c in history.plan.conflicts]) == (None, [()])
    history = History(objects, None, (USER, "U\n"), ("A", "U\na\n"))
    assert (history.merge(), history.plan.conflicts) == (b"U\n", [])


INVALID = BrokenMergeCode.INVALID


@pytest.mark.parametrize(
    ("path", "versions", "reason"),
    [
        (
            "f.py",
            ["x = 1\n", "import json\nx = 1\n", "import json\nx = 1\njson.dumps(x)\n"],
            BrokenMergeCode.UNDEFINED_NAMES(names="json"),
        ),
        (
            "f.py",
            ["!ls\n#\n", "!ls\nif 1:\n  %time a\n#\n", "!ls\nif 1:\n  %time a\n#\n  await b\n"],
            INVALID(language="Python"),
        ),
        (
            "f.json",
            ["[\n\n]\n", "[\n1\n\n]\n", "[\n1\n\n,2\n]\n"],
            INVALID(language="JSON"),
        ),
        ("f.toml", ["a = 1\n#\n", "#\n", "#\na = 2\n"], INVALID(language="TOML")),
        ("f.yml", ["a: 1\n#\n", "a: &x 1\n#\n", "a: &x 1\n#\nb: *x\n"], INVALID(language="YAML")),
        (
            "f.csv",
            ["a;b\n1;2\n\n", "a;b;c\n1;2;3\n\n", "a;b;c\n1;2;3\n\n4;5;6\n"],
            BrokenMergeCode.UNEVEN_ROWS(),
        ),
        (
            "f.txt",
            [b"\xe9\n-\n", b"e\n-\n", "e\n-\né\n".encode()],
            BrokenMergeCode.MIXED_ENCODINGS(),
        ),
    ],
)
def test_broken_merge_is_a_conflict_of_the_whole_unit(objects, path, versions, reason):
    old, edited, current = (v if isinstance(v, bytes) else v.encode() for v in versions)
    history = History(objects, old, ("A", edited), (USER, current), path=path)
    assert history.merge() == old
    (change,) = history.plan.conflicts
    assert (change.conflict_diagnostic, [h.is_whole for h in change.hunks]) == (reason, [True])
    assert history.merge(conflicts="keep-mine") == current
    assert history.merge(hunk_texts={f"{path}#all": "typed\n"}) == b"typed\n"


@pytest.mark.parametrize(
    ("path", "versions"),
    [
        ("f.json", ["[\n-\n", "{\n-\n", "{\n-\n}\n"]),
        ("f.py", ["f(df)\n#\n", "df = g(df)\n#\n", "df = g(df)\n#\nprint(df)\n"]),
        ("f.py", ["#\n", "x = 1\n#\n", "x = 1\n#\ndef f(x): return x, y, len\n"]),
    ],
)
def test_guard_accepts_what_an_input_already_has(objects, path, versions):
    history = History(objects, versions[0], ("A", versions[1]), (USER, versions[2]), path=path)
    history.merge()
    assert (len(history.plan.changes), history.plan.conflicts) == (1, [])


@pytest.mark.parametrize(("other_cell", "conflict_count"), [("pass", 1), ("import json", 0)])
def test_name_that_another_cell_defines_is_no_conflict(objects, other_cell, conflict_count):
    old, edited, current = (
        create_state(objects, cells={"other": other_cell, "c": source})
        for source in ("x = 1", "import json\nx = 1", "import json\nx = 1\njson.dumps(x)")
    )
    timeline = create_timeline(objects, old, ("A", edited), (USER, current))
    assert (
        len(merge_states(objects, timeline, current, old, Policy("A")).conflicts) == conflict_count
    )


def test_users_cell_that_a_later_turn_deleted_comes_back(objects):
    old, added = (create_state(objects, cells={id: id for id in ids}) for ids in ("ab", "aub"))
    timeline = create_timeline(objects, old, (USER, added), ("A", old))
    plan = merge_states(objects, timeline, old, old, Policy("A"))
    assert (read_state(objects, old, plan), plan.conflicts) == (read_state(objects, added), [])
    assert [change.key for change in plan.changes] == [f"{NOTEBOOK}:u"]


def test_revert_takes_back_one_turn_and_conflicts_with_a_later_one_on_its_lines(objects):
    edits = ("A", "Abcde"), ("A", "AbCde"), (USER, "AbCdE"), ("A", "XbCdE")
    history = create_letter_history(objects, "abcde", *edits)
    assert merge_letters(history, 2, policy={"reverting": 4}) == "XbcdE"
    assert not history.plan.conflicts
    assert merge_letters(history, 1, policy={"reverting": 2}) == "abCdE"
    assert [(h.mine, h.theirs) for h in history.plan.conflicts[0].hunks] == [("X\n", "a\n")]


def test_cherry_pick_applies_only_the_turns_own_lines(objects):
    edits = ("A", "Abcde"), (USER, "AbCde"), ("B", "abcdE")
    history = create_letter_history(objects, "abcde", *edits)
    assert (merge_letters(history, policy={"picking": 3}), history.plan.conflicts) == ("AbcdE", [])


@pytest.mark.parametrize("field", ["reverting", "picking"])
def test_variable_that_changed_again_after_the_turn_is_a_conflict(objects, field):
    values = ["aaa", "bba", "cbc" if field == "reverting" else "cac"]
    first, *states = (create_state(objects, variables=zip("xyz", v, strict=True)) for v in values)
    timeline = create_timeline(objects, first, *(("A", state) for state in states))
    plan = merge_states(objects, timeline, states[-1], first, Policy("A", **{field: 2}))
    assert [change.name for change in plan.changes] == ["x", "y"]
    assert [change.name for change in plan.conflicts] == ["x"]


@pytest.mark.parametrize(
    ("events", "expected", "hunk_count"),
    [
        # A disk write was merged into what the user typed.
        ([(True, "a\nb\nU")], "a\nb\nU", 0),
        ([(True, "a\nb\nU"), (False, None)], "a\nb\nU", 0),
        # No snapshot or event has the agent's text, so neither change has a certain author.
        ([(False, None), (True, "A\nb\nU")], "A\nb\nU", 2),
    ],
)
def test_typing_during_a_turn_is_never_taken_back_unasked(objects, events, expected, hunk_count):
    old, current = (create_state(objects, cells={"c": s}) for s in ("a\nb\nc", "A\nb\nU"))
    timeline = create_timeline(objects, old, ("A", current))
    edit_events = tuple(EditEvent(NOTEBOOK, "c", CellPart.SOURCE, *event) for event in events)
    attribution = replace(timeline.snapshots[1].attribution, edit_events=edit_events)
    timeline.snapshots[1] = replace(timeline.snapshots[1], attribution=attribution)
    policy = Policy("A", RestoreOptions(conflicts="keep-mine"))
    plan = merge_states(objects, timeline, current, old, policy)
    (change,) = plan.changes or plan.declined
    assert (change.new, len(change.hunks)) == (expected, hunk_count)
