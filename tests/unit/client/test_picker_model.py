"""The models of the `%rewind` widget, on a store with no server."""

from contextlib import closing
from functools import partial

import pytest

from jupyter_rewind.api.requests import CheckpointsRequest, PinRequest, SaveRequest
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.client.widget.actions import Action
from jupyter_rewind.client.widget.model import PickerModel
from jupyter_rewind.commands.declaration import CommandContext
from jupyter_rewind.commands.messages import split_hint
from jupyter_rewind.diagnostics.client import CommandCode, WidgetCode
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.operations import ConversationCode
from jupyter_rewind.merge.changes import HunkChoice
from tests.support import notebooks


@pytest.fixture
def connection(root):
    with closing(Connection(root)) as opened:
        yield opened


@pytest.fixture
def open_model(connection):
    def select_checkpoint(seq=None, get_context=CommandContext):
        model = PickerModel(connection, get_context, CheckpointsRequest())
        model.select_checkpoint(seq)
        return model

    return select_checkpoint


def find_command(model, label):
    commands = (*model.list_header_commands(), *model.list_commands())
    return next(command for command in commands if command.label == label)


def click_button(model, label):
    model.run_command(find_command(model, label).id)


def list_conflicts(model):
    return [conflict for item in model.plan.items.values() for conflict in item.conflicts]


def resolve_conflicts(model, *choices):
    for conflict, choice in zip(list_conflicts(model), choices, strict=True):
        model.change_plan(model.plan, partial(model.plan.set_choice, conflict, HunkChoice(choice)))


def exclude_key(model, key):
    model.change_plan(model.plan, partial(model.plan.selection.excluded_keys.add, key))


def write_turns(root, rewind, *names):
    for name in names:
        with rewind.turn(f"Write {name}") as turn:
            turn.reply("Done")
            for letter in name:
                (root / letter).write_text("x")


def write_conflicting_hunks(path, rewind, count):
    def write_hunks(word):
        path.write_text("".join(f"{word} {index}\n{index}a\n{index}b\n" for index in range(count)))

    write_hunks("old")
    with rewind.turn("Edit"):
        write_hunks("agent")
    write_hunks("user")


def list_names(root):
    return "".join(sorted(path.name for path in root.iterdir()))


def format_refresh_error(code):
    return str(WidgetCode.PREVIEW_REFRESHED(reason=split_hint(code(), "")[0]))


def test_only_actions_that_apply_are_offered(root, rewind, open_model):
    write_turns(root, rewind, "a", "")
    restores = [Action.BOTH, Action.CONVERSATION, Action.CODE]
    summaries = [Action.SUMMARIZE_FROM, Action.SUMMARIZE_UP_TO]
    assert open_model(1).actions == [*restores, Action.REVERT, Action.SUMMARIZE_FROM]
    assert open_model(2).actions == [Action.CONVERSATION, *summaries]
    saved = rewind.save().seq
    assert open_model(saved).actions == []
    (root / "b").write_text("x")
    assert open_model(saved).actions == [Action.CODE]
    rewind.restore(1)
    assert open_model(1).actions == [Action.CHERRY_PICK]


@pytest.mark.parametrize(
    ("action", "names", "message_count"),
    [
        (Action.BOTH, "", 0),
        (Action.CONVERSATION, "ab", 0),
        (Action.CODE, "", 4),
        (Action.REVERT, "b", 4),
    ],
)
def test_each_action_does_what_it_previews_and_can_be_undone(
    root, rewind, open_model, action, names, message_count
):
    write_turns(root, rewind, "a", "b")
    model = open_model(1)
    model.choose_action(action)
    preview = model.plan.preview
    click_button(model, action)
    assert (list_names(root), len(rewind.messages())) == (names, message_count)
    assert model.result.headline.arguments == preview.headline.arguments
    click_button(model, "Undo")
    assert (list_names(root), len(rewind.messages())) == ("ab", 4)


def test_preview_follows_the_selection_which_outlives_other_previews(root, rewind, open_model):
    write_turns(root, rewind, "ab", "")
    model = open_model(1)
    exclude_key(model, "a")
    model.select_checkpoint(2)
    model.select_checkpoint(1)
    model.choose_action(Action.CODE)
    assert [item.is_planned for item in model.plan.items.values()] == [False, True]
    assert model.plan.preview.headline.arguments["changes"] == "1 file"
    exclude_key(model, "b")
    assert model.get_hint() == WidgetCode.NOTHING_SELECTED()
    click_button(model, Action.CODE)
    assert (list_names(root), model.result) == ("ab", None)


def test_click_on_a_replaced_button_is_ignored(root, rewind, open_model):
    write_turns(root, rewind, "a", "b", "c")
    rewind.restore(3)
    model = open_model(1)
    command = find_command(model, Action.BOTH)
    model.select_checkpoint(2)
    model.run_command(command.id)
    assert list_names(root) == "ab"
    for label, expected in ((Action.BOTH, "a"), ("Undo", "ab")):
        command = find_command(model, label)
        model.run_command(command.id)
        model.run_command(command.id)
        assert (list_names(root), model.error) == (expected, "")


def test_stale_preview_is_refreshed_and_not_applied(root, rewind, open_model):
    write_turns(root, rewind, "ab")
    model = open_model(1)
    exclude_key(model, "b")
    (root / "a").write_text("user")
    click_button(model, Action.BOTH)
    assert model.error == format_refresh_error(RestoreCode.STALE_PREVIEW)
    assert model.get_hint() == WidgetCode.CONFLICTS_UNRESOLVED()
    resolve_conflicts(model, "overwrite")
    (root / "a").write_text("the user's next version")
    click_button(model, Action.BOTH)
    assert (model.get_hint(), list_names(root)) == (WidgetCode.CONFLICTS_UNRESOLVED(), "ab")
    resolve_conflicts(model, "overwrite")
    click_button(model, Action.BOTH)
    assert list_names(root) == "b"


def test_each_hunk_has_its_own_choice_which_the_preview_follows(root, rewind, open_model):
    write_conflicting_hunks(root / "a", rewind, 3)
    model = open_model(1)
    conflicts = list_conflicts(model)
    assert (conflicts[0].mine, conflicts[0].theirs) == ("user 0\n", "old 0\n")
    resolve_conflicts(model, "keep-mine", "overwrite", "edited")
    assert model.plan.items["a"].change.new.splitlines()[::3] == ["user 0", "old 1", "user 2"]
    model.plan.set_text(conflicts[2], "typed\n")
    model.choose_action(Action.CODE)
    click_button(model, Action.CODE)
    assert (root / "a").read_text().splitlines()[::3] == ["user 0", "old 1", "typed"]


def test_edit_of_a_hunk_that_has_changed_is_shown_and_not_applied(root, rewind, open_model):
    write_conflicting_hunks(root / "a", rewind, 2)
    model = open_model(1)
    resolve_conflicts(model, "edited", "edited")
    for index, conflict in enumerate(list_conflicts(model)):
        model.plan.set_text(conflict, f"typed {index}\n")
    (root / "a").write_text((root / "a").read_text().replace("user 0", "later 0"))
    click_button(model, Action.BOTH)
    assert model.plan.list_unused_texts() == ["typed 0\n"]
    resolve_conflicts(model, "keep-mine", "edited")
    click_button(model, Action.BOTH)
    assert (root / "a").read_text().splitlines()[::3] == ["later 0", "typed 1"]


def test_edit_that_breaks_the_syntax_can_be_repaired(root, rewind, open_model):
    (root / "a.py").write_text("x = 1\n")
    with rewind.turn("Edit"):
        (root / "a.py").write_text("x = 2\n")
    (root / "a.py").write_text("x = 3\n")
    model = open_model(1)
    resolve_conflicts(model, "edited")
    (hunk,) = list_conflicts(model)
    model.plan.set_text(hunk, "x = (\n")
    click_button(model, Action.BOTH)
    assert [conflict.is_broken_merge for conflict in list_conflicts(model)] == [False, True]
    assert model.plan.set_text(hunk, "x = ()\n")
    model.plan.load_preview()
    click_button(model, Action.BOTH)
    assert (root / "a.py").read_text() == "x = ()\n"


def test_file_with_many_hunks_has_one_choice(root, rewind, open_model):
    write_conflicting_hunks(root / "a", rewind, 31)
    model = open_model(1)
    resolve_conflicts(model, "overwrite")
    click_button(model, Action.BOTH)
    assert (root / "a").read_text().count("old") == 31


def test_summary_keeps_its_edits_and_covers_what_its_draft_did(root, rewind, open_model):
    write_turns(root, rewind, "a")
    model = open_model(1)
    model.choose_action(Action.SUMMARIZE_FROM)
    assert model.get_hint() == WidgetCode.SUMMARY_EMPTY()
    model.summary.text, model.focus = "first edit", "the focus"
    click_button(model, "Write a draft")
    assert "the focus" in model.summary.text
    assert model.summary.replaced_texts == ["first edit"]
    model.summary.text = "second edit"
    click_button(model, "Never mind")
    model.select_checkpoint(1)
    model.choose_action(Action.SUMMARIZE_FROM)
    write_turns(root, rewind, "b")
    click_button(model, Action.SUMMARIZE_FROM)
    assert model.error == format_refresh_error(ConversationCode.STALE_SUMMARY)
    click_button(model, Action.SUMMARIZE_FROM)
    assert [message["content"].splitlines()[-1] for message in rewind.messages()] == ["second edit"]


def test_undo_is_refused_after_another_restore(root, rewind, open_model):
    write_turns(root, rewind, "a", "b")
    rewind.restore(2)
    model = open_model()
    tip = model.undo_status.undo.tip
    rewind.restore(1)
    click_button(model, "Undo")
    assert split_hint(RestoreCode.UNDO_SUPERSEDED(tip=tip), "")[0] in model.error
    states = []
    for label in ("Undo", "Undo", "Undo", "Redo"):
        click_button(model, label)
        states.append(list_names(root))
    assert states == ["a", "ab", "ab", "a"]


def test_undo_with_a_conflict_asks_for_a_choice(root, rewind, open_model):
    (root / "a").write_text("old")
    write_turns(root, rewind, "a")
    rewind.restore(1)
    (root / "a").write_text("user")
    model = open_model()
    click_button(model, "Undo")
    resolve_conflicts(model, "overwrite")
    click_button(model, Action.UNDO.submit_label)
    assert (root / "a").read_text() == "x"


def test_running_turn_needs_a_second_button(root, rewind, open_model):
    with rewind.turn("Write"):
        (root / "a").write_text("x")
        model = open_model(1)
        click_button(model, Action.BOTH)
        assert (list_names(root), "--confirm" in model.error) == ("a", False)
        click_button(model, "Interrupt and go on")
        # The turn never ended, so the file may not be its work.
        resolve_conflicts(model, "overwrite")
        click_button(model, "Interrupt and go on")
        assert (list_names(root), model.error) == ("", "")


def test_calling_cell_survives_a_rename_and_other_files_are_optional(root, connection, open_model):
    notebooks.write_notebook(root / "old.ipynb", ["a", "b", "c"])
    connection.run(SaveRequest(notebook="old.ipynb"))
    notebooks.write_notebook(root / "old.ipynb", ["a", "b", "c", "widget"])
    notebooks.set_source(root / "old.ipynb", 0, "edited")
    (root / "notes.txt").write_text("x")
    model = open_model(1, lambda: CommandContext(None, next(root.glob("*.ipynb")).name, "widget"))
    (root / "old.ipynb").rename(root / "new.ipynb")
    click_button(model, Action.CODE)
    assert model.plan.optional_paths == ["notes.txt"]
    model.change_plan(model.plan, partial(model.plan.selection.included_paths.add, "notes.txt"))
    click_button(model, Action.CODE)
    assert list_names(root) == "new.ipynb"
    assert notebooks.read_sources(root / "new.ipynb") == ["a", "b", "c", "widget"]


def test_search_finds_text_pins_threads_and_numbers(root, rewind, connection, open_model):
    prompts = [f"{'The same beginning. ' * 10}{word}" for word in ("alpha", "bravo")]
    for prompt in prompts:
        with rewind.turn(prompt):
            pass
    connection.run(SaveRequest(thread="claude:abc"))
    connection.run(PinRequest(1, pinned=True))
    model = open_model(2)
    assert model.prompt == prompts[1]

    def search_rows(text):
        model.filter_list(text, shows_steps=False)
        return {row.seq: row.label for row in model.list.rows}

    assert "bravo" in search_rows("BRAVO")[2]
    assert [list(search_rows(text)) for text in ("pinned", "claude code", "#2")] == [[1], [3], [2]]
    assert (search_rows("zzz"), model.get_hint()) == ({}, CommandCode.NO_MATCH(filters="zzz"))
