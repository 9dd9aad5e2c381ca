"""Restores that merge, on a real directory."""

import pytest

from jupyter_rewind import ConflictError, Rewind, RewindError
from jupyter_rewind.diagnostics.merge import BrokenMergeCode, MergeCode
from tests.support import notebooks

BODY = "".join(f"value_{number} = {number}\n" for number in range(10))


@pytest.fixture(params=["README.md", "script.py", "n.ipynb"])
def unit(request, root):
    """A file or a cell, as functions that write and read its text."""
    path = root / request.param
    if path.suffix != ".ipynb":
        return path.write_text, path.read_text, path.suffix == ".py"
    notebooks.write_notebook(path, ["cell"])
    return (
        lambda text: notebooks.set_source(path, 0, text),
        lambda: notebooks.read_sources(path)[0],
        True,
    )


@pytest.mark.parametrize("choice", ["stop", "overwrite"])
def test_turns_top_goes_back_and_the_users_end_stays(rewind, unit, choice):
    write_text, read_text, _ = unit
    write_text(f"# Title\n{BODY}")
    with rewind.turn("Retitle") as turn:
        write_text(f"# Better title\n{BODY}")
    write_text(f"# Better title\n{BODY}\n# Mine")
    assert rewind.restore(turn.seq, conflicts=choice).complete
    assert read_text() == f"# Title\n{BODY}\n# Mine"
    rewind.undo()
    assert read_text() == f"# Better title\n{BODY}\n# Mine"


def test_taking_back_an_import_that_the_user_needs_conflicts_in_python(rewind, unit):
    write_text, _, is_python = unit
    write_text(BODY)
    with rewind.turn("Import") as turn:
        write_text(f"import json\n{BODY}")
    write_text(f"import json\n{BODY}print(json.dumps(value_1))\n")
    reasons = [c.conflict_diagnostic for c in rewind.restore(turn.seq, dry_run=True).conflicts]
    assert reasons == [BrokenMergeCode.UNDEFINED_NAMES(names="json")] * is_python


@pytest.mark.parametrize(("choice", "line"), [("keep-mine", "x = 3"), ("overwrite", "x = 1")])
def test_either_choice_for_the_one_hunk_keeps_the_rest_of_the_merge(rewind, unit, choice, line):
    write_text, read_text, _ = unit
    write_text(f"a = 1\n{BODY}x = 1\n{BODY}")
    with rewind.turn("Edit") as turn:
        write_text(f"a = 2\n{BODY}x = 2\n{BODY}")
    write_text(f"a = 2\n{BODY}x = 3\n{BODY}z = 3\n")
    with pytest.raises(ConflictError) as error:
        rewind.restore(turn.seq)
    ((hunk,),) = (change.hunks for change in error.value.conflicts)
    assert (hunk.line, hunk.mine, hunk.theirs) == (12, "x = 3\n", "x = 1\n")
    rewind.restore(turn.seq, conflicts=choice)
    assert read_text() == f"a = 1\n{BODY}{line}\n{BODY}z = 3\n"


def test_later_session_on_other_lines_is_no_conflict(root, rewind, unit):
    write_text, read_text, _ = unit
    write_text(BODY)
    with rewind.turn("Today") as turn:
        write_text(f"today = 1\n{BODY}")
    with Rewind(root, "tomorrow") as tomorrow, tomorrow.turn("Tomorrow"):
        write_text(f"today = 1\n{BODY}tomorrow = 1\n")
    rewind.restore(turn.seq)
    assert read_text() == f"{BODY}tomorrow = 1\n"


@pytest.mark.parametrize("user_edits_first", [False, True])
def test_merged_cell_has_its_own_sources_output_or_is_stale(root, rewind, user_edits_first):
    path = root / "n.ipynb"

    def run_cell(first, last):
        notebooks.set_source(path, 0, f"a = {first}\n{BODY}z = {last}")
        notebooks.set_output(path, 0, f"{first} {last}")

    notebooks.write_notebook(path, ["cell"])
    run_cell(1, 1)
    with rewind.turn("Look") as turn:
        pass
    if user_edits_first:
        run_cell(1, 2)
    with rewind.turn("Edit"):
        run_cell(2, 1 + user_edits_first)
    run_cell(2, 2)
    result = rewind.restore(turn.seq)
    assert notebooks.read_sources(path) == [f"a = 1\n{BODY}z = 2"]
    expected = ([["1 2"]], []) if user_edits_first else ([["2 2"]], ["cell"])
    assert (notebooks.read_outputs(path), [c.cell_id for c in result.stale_cells]) == expected


def test_only_takes_globs_and_refuses_a_typo(root, rewind):
    (root / "data/old").mkdir(parents=True)
    (root / "same.txt").touch()
    paths = ["data/a.csv", "data/b.csv", "data/c.txt", "data/old/d.csv", "e[1].csv"]
    with rewind.turn("Write") as turn:
        for path in paths:
            (root / path).touch()
    for only, diagnostic in [
        ("dta/a.csv", MergeCode.MISSPELLED_SELECTOR(name="dta/a.csv", nearest="data/a.csv")),
        ("*.xyz", MergeCode.UNKNOWN_SELECTOR(name="*.xyz")),
    ]:
        with pytest.raises(RewindError) as error:
            rewind.restore(turn.seq, only=["data/c.txt", only])
        assert error.value.diagnostic == diagnostic
    rewind.restore(turn.seq, only=["data/*.csv", "e[1].csv", "same.txt"])
    assert [path for path in paths if (root / path).exists()] == ["data/c.txt", "data/old/d.csv"]


def test_thousands_of_identical_cells_without_ids_and_of_changed_rows(root, rewind):
    sources = [f"x = {index}" if index % 2 else "print(x)" for index in range(5000)]
    rows = [f"{index},{index % 7}\n" for index in range(15_000)]
    notebooks.write_notebook(root / "n.ipynb", sources, minor=4)
    (root / "data.csv").write_text("".join(rows))
    with rewind.turn("Edit") as turn:
        edited = ["first", *sources[:2500], *sources[2502:], "last"]
        notebooks.write_notebook(root / "n.ipynb", edited, minor=4)
        changed_rows = [f"-{row}" if index % 2 == 0 else row for index, row in enumerate(rows)]
        (root / "data.csv").write_text("".join(changed_rows))
    (root / "data.csv").write_text("".join([*changed_rows, "user,row\n"]))
    assert len(rewind.restore(turn.seq).changes) == 5
    assert notebooks.read_sources(root / "n.ipynb") == sources
    assert (root / "data.csv").read_text() == "".join([*rows, "user,row\n"])


def test_revert_leaves_the_output_of_a_later_run(root, rewind):
    path, turns = root / "n.ipynb", []
    notebooks.write_notebook(path, ["first", "second"])
    for text, indexes in (("early", [0, 1]), ("late", [1])):
        with rewind.turn("Run") as turn:
            for index in indexes:
                notebooks.set_output(path, index, text)
        turns.append(turn)
    rewind.revert(turns[0].seq)
    assert notebooks.read_outputs(path) == [[], ["late"]]


def test_a_users_line_returns_after_a_turn_reset_the_text_to_the_checkpoint(rewind, unit):
    write_text, read_text, _ = unit
    write_text(BODY)
    with rewind.turn("Edit") as turn:
        write_text(BODY.replace("= 1", "= 'agent'"))
    write_text(read_text().replace("= 8", "= 'user'"))
    with rewind.turn("Discard all changes"):
        write_text(BODY)
    assert len(rewind.restore(turn.seq).changes) == 1
    assert read_text() == BODY.replace("= 8", "= 'user'")
    assert not rewind.restore(turn.seq, dry_run=True).changes
    rewind.undo()
    assert read_text() == BODY


def test_a_users_deleted_file_returns_after_a_restore_and_its_undo(root, rewind):
    path = root / "notes.md"
    with rewind.turn("Look around") as first:
        pass
    path.write_text("user")
    with rewind.turn("Clean up") as second:
        path.unlink()
    rewind.restore(second.seq)
    rewind.undo()
    rewind.restore(first.seq)
    assert path.read_text() == "user"


def test_the_cell_order_returns_through_consecutive_restores(root, rewind):
    path, orders, seqs = root / "n.ipynb", ["bfedca", "decba", "cdba"], []
    notebooks.write_notebook(path, orders[0])
    for order in orders[1:]:
        with rewind.turn("Reorder") as turn:
            notebooks.write_notebook(path, order)
        seqs.append(turn.seq)
    rewind.restore(seqs[0])
    rewind.undo()
    for index in (1, 0):
        rewind.restore(seqs[index])
        assert notebooks.read_sources(path) == list(orders[index])
