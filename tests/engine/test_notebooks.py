import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_rewind import ConflictError, Rewind
from jupyter_rewind.diagnostics.history import ConflictCode
from tests.support.notebooks import (
    create_cell,
    read_notebook,
    read_outputs,
    read_sources,
    set_output,
    set_source,
    update_cells,
    write_notebook,
)

SOURCES = ["c1", "c2", "c3", "c4", "c5", "c6"]
PUBLIC_NOTEBOOKS = sorted((Path(__file__).parents[3] / "shared/notebooks").rglob("*.ipynb"))


@pytest.fixture(params=[5, 4], ids=["ids", "no ids"])
def notebook_path(request, root):
    write_notebook(root / "n.ipynb", SOURCES, minor=request.param)
    return root / "n.ipynb"


def insert_cell(notebook_path, index, source):
    id = source if read_notebook(notebook_path)["nbformat_minor"] >= 5 else None
    update_cells(notebook_path, lambda cells: cells.insert(index, create_cell(source, id)))


def test_restore_keeps_the_positions_of_later_user_cells(notebook_path, rewind):
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 1, "agent")
        insert_cell(notebook_path, 3, "extra")
        update_cells(notebook_path, lambda cells: cells.pop(0))
    set_source(notebook_path, 4, "user")
    insert_cell(notebook_path, 2, "mine")
    rewind.restore(turn.seq)
    assert read_sources(notebook_path) == ["c1", "c2", "c3", "mine", "c4", "user", "c6"]


def test_cell_edited_by_both_is_a_conflict(notebook_path, rewind):
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 1, "agent")
        set_source(notebook_path, 3, "agent too")
    set_source(notebook_path, 1, "user")
    before = notebook_path.read_bytes()
    with pytest.raises(ConflictError) as error:
        rewind.restore(turn.seq)
    conflicts = [(c.path, c.name, c.conflict_diagnostic) for c in error.value.conflicts]
    assert conflicts == [("n.ipynb", "cell 2", ConflictCode.CHANGED_BY_USER())]
    assert notebook_path.read_bytes() == before
    assert [c.kind for c in rewind.checkpoints()] == ["turn"]
    rewind.restore(turn.seq, conflicts="keep-mine")
    assert read_sources(notebook_path) == ["c1", "user", *SOURCES[2:]]
    rewind.undo()
    rewind.restore(turn.seq, conflicts="overwrite")
    assert read_sources(notebook_path) == SOURCES


def test_restore_keeps_the_user_source_of_a_cell_that_the_agent_only_ran(notebook_path, rewind):
    with rewind.turn("Run") as turn:
        set_output(notebook_path, 1, "output")
    set_source(notebook_path, 1, "user")
    rewind.restore(turn.seq)
    assert (read_sources(notebook_path)[1], read_outputs(notebook_path)[1]) == ("user", ["output"])


def test_keep_mine_restores_a_user_version_between_two_turns(notebook_path, rewind):
    with rewind.turn("One") as turn:
        set_source(notebook_path, 1, "agent")
    set_source(notebook_path, 1, "user")
    with rewind.turn("Two"):
        set_source(notebook_path, 1, "agent again")
    rewind.restore(turn.seq, conflicts="keep-mine")
    assert read_sources(notebook_path)[1] == "user"


def test_running_and_saving_are_not_edits(notebook_path, rewind):
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 1, "agent")
        insert_cell(notebook_path, 6, "added")
    for index in (1, 4, 6):
        set_output(notebook_path, index, "the user's run")
    saved = read_notebook(notebook_path)
    saved["metadata"] = {"language_info": {"name": "python"}, "kernelspec": {"name": "python3"}}
    for cell in saved["cells"]:
        cell["metadata"] |= {"tags": [], "editable": True, "execution": {"iopub": "now"}}
        cell["source"] = [cell["source"]]
    notebook_path.write_text(json.dumps(saved, indent=4))
    rewind.restore(turn.seq)
    assert read_sources(notebook_path) == SOURCES
    assert read_outputs(notebook_path) == [[], [], [], [], ["the user's run"], []]


def test_restore_reverts_only_the_agents_cell_move(notebook_path, rewind):
    with rewind.turn("Move") as turn:
        update_cells(notebook_path, lambda cells: cells.insert(2, cells.pop(0)))
    update_cells(notebook_path, lambda cells: cells.insert(3, cells.pop(5)))
    rewind.restore(turn.seq)
    assert read_sources(notebook_path) == ["c1", "c2", "c3", "c6", "c4", "c5"]


def test_restore_affects_other_threads_only_if_global(root, notebook_path, rewind):
    original = notebook_path.read_bytes()
    with Rewind(root, "other") as other:
        with rewind.turn("A") as turn:
            set_source(notebook_path, 0, "a")
            (root / "a").write_text("a")
        with other.turn("B"):
            set_source(notebook_path, 4, "b")
            (root / "b").write_text("b")
        rewind.restore(turn.seq)
        assert read_sources(notebook_path) == [*SOURCES[:4], "b", "c6"]
        assert [(root / name).exists() for name in "ab"] == [False, True]
        assert len(other.messages()) == 1
        tip = rewind.restore(turn.seq, everything=True).tip
        assert (notebook_path.read_bytes(), (root / "b").exists(), other.messages()) == (
            original,
            False,
            [],
        )
        rewind.restore(tip)
        assert (read_sources(notebook_path)[4], len(other.messages())) == ("b", 1)


def test_restore_recovers_stripped_outputs_attachments_and_widget_state(root, rewind):
    plot = {"output_type": "display_data", "data": {"image/png": "iVBOR" * 999}, "metadata": {}}
    text = {"cell_type": "markdown", "id": "m", "metadata": {}, "source": "![](attachment:a)"}
    notebook_path = root / "n.ipynb"
    cells = [
        create_cell("plot()", "p", [plot], execution_count=3),
        text | {"attachments": {"a": {"image/png": "AA"}}},
    ]
    write_notebook(notebook_path, [*cells, "last"], widgets={"state": {"w": 1}})
    before = read_notebook(notebook_path)
    with rewind.turn("Strip") as turn:
        write_notebook(notebook_path, [create_cell("plot()", "p"), text, "last"])
    set_source(notebook_path, 2, "user")
    rewind.restore(turn.seq)
    assert (
        read_notebook(notebook_path)["cells"][:2],
        read_notebook(notebook_path)["metadata"],
    ) == (
        cells,
        before["metadata"],
    )
    assert read_sources(notebook_path)[2] == "user"


def test_adding_cell_ids_is_not_a_change(root, rewind):
    write_notebook(root / "n.ipynb", SOURCES, minor=4)
    first = rewind.save()
    write_notebook(root / "n.ipynb", SOURCES)
    assert rewind.diff(first.seq).changes == ()


def test_cells_with_a_duplicate_id_are_restored_separately(root, rewind):
    notebook_path = root / "n.ipynb"
    write_notebook(
        notebook_path, [create_cell("first = 1", "same"), create_cell("second = 2", "same")]
    )
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 0, "first = 10")
    set_source(notebook_path, 1, "second = 20")
    rewind.restore(turn.seq)
    assert read_sources(notebook_path) == ["first = 1", "second = 20"]


def test_only_selects_a_cell_by_number(notebook_path, rewind):
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 0, "x")
        set_source(notebook_path, 3, "y")
    rewind.restore(turn.seq, only=["n.ipynb:4"])
    assert read_sources(notebook_path) == ["x", *SOURCES[1:]]


def test_created_notebook_conflicts_if_the_user_edited_it_but_not_if_only_run(root, rewind):
    with rewind.turn("Create") as turn:
        write_notebook(root / "edited.ipynb", ["a"])
        write_notebook(root / "run.ipynb", ["a"])
    set_source(root / "edited.ipynb", 0, "mine")
    set_output(root / "run.ipynb", 0, "output")
    rewind.restore(turn.seq, conflicts="keep-mine")
    assert [path.name for path in root.iterdir()] == ["edited.ipynb"]


def test_merge_preserves_nonstandard_json_values_and_drops_trust(root, rewind):
    values = {"nan": float("inf"), "huge": 10**30, "whole": 1.0, "half": "\ud83d"}
    notebook_path = root / "n.ipynb"
    write_notebook(
        notebook_path, [create_cell("a", "a", ["out"], metadata={"trusted": True, **values}), "b"]
    )
    with rewind.turn("Edit") as turn:
        update_cells(notebook_path, lambda cells: cells.pop(0))
    set_source(notebook_path, 0, "user")
    rewind.restore(turn.seq)
    assert repr(read_notebook(notebook_path)["cells"][0]["metadata"]) == repr(
        dict(sorted(values.items()))
    )


def test_restore_follows_user_renames(root, rewind):
    (root / "old").mkdir()
    write_notebook(root / "old/n.ipynb", SOURCES)
    with rewind.turn("Edit") as turn:
        set_source(root / "old/n.ipynb", 0, "agent")
        (root / "old/out.csv").write_text("x")
    (root / "old").rename(root / "new")
    rewind.save()
    (root / "new/n.ipynb").rename(root / "new/final.ipynb")
    set_source(root / "new/final.ipynb", 5, "user")
    rewind.restore(turn.seq)
    assert [p.relative_to(root).as_posix() for p in root.rglob("*")] == ["new", "new/final.ipynb"]
    assert read_sources(root / "new/final.ipynb") == [*SOURCES[:5], "user"]


def create_variants(data):
    parsed = json.loads(data)
    with_nan = parsed | {"metadata": {"score": float("nan")}}
    return {
        "plain": data,
        "crlf": data.replace(b"\n", b"\r\n"),
        "bom": b"\xef\xbb\xbf" + data,
        "indent": json.dumps(parsed, indent="\t").encode(),
        "nan": json.dumps(with_nan).encode(),
        "short": data[: len(data) // 2],
    }


def assert_restores_exact_bytes(root, rewind, data):
    files = {root / f"{name}.IPYNB": value for name, value in create_variants(data).items()}
    for path, value in files.items():
        path.write_bytes(value)
    for overwrite in (lambda path: write_notebook(path, ["overwritten"]), Path.unlink):
        with rewind.turn("Overwrite") as turn:
            for path in files:
                overwrite(path)
        rewind.restore(turn.seq)
        assert {path: path.read_bytes() for path in files} == files


def test_notebook_is_restored_byte_for_byte_in_any_layout(root, rewind, notebook_path):
    set_output(notebook_path, 0, "é\n" * 5000)
    assert_restores_exact_bytes(root, rewind, notebook_path.read_bytes())


@pytest.mark.parametrize("path", PUBLIC_NOTEBOOKS, ids=lambda path: path.name)
def test_public_notebooks_are_restored_byte_for_byte(root, rewind, path):
    assert_restores_exact_bytes(root, rewind, path.read_bytes())


@pytest.mark.parametrize("variant", ["crlf", "bom", "indent"])
def test_merge_does_not_depend_on_json_layout(notebook_path, rewind, variant):
    notebook_path.write_bytes(create_variants(notebook_path.read_bytes())[variant])
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 0, "agent")
    set_source(notebook_path, 5, "user")
    notebook_path.write_bytes(create_variants(notebook_path.read_bytes())[variant])
    rewind.restore(turn.seq)
    assert read_sources(notebook_path) == [*SOURCES[:5], "user"]


def test_new_cell_does_not_match_a_removed_cell_with_the_same_source(root, rewind):
    notebook_path = root / "n.ipynb"
    write_notebook(notebook_path, ["a"])
    with rewind.turn("Talk") as first:
        pass
    with rewind.turn("Add") as second:
        write_notebook(notebook_path, ["a", create_cell("df.tail()", "agents")])
    rewind.restore(second.seq)
    write_notebook(notebook_path, [create_cell("df.tail()", "mine"), "a"])
    rewind.restore(first.seq)
    assert read_sources(notebook_path) == ["df.tail()", "a"]


def renumber_ids(path):
    """As nbstripout does."""
    update_cells(path, lambda cells: [c.update(id=str(n)) for n, c in enumerate(cells)])


def test_restore_ignores_ids_renumbered_by_index(root, rewind):
    notebook_path = root / "n.ipynb"
    write_notebook(notebook_path, ["import", "load", "clean", "plot"])
    renumber_ids(notebook_path)
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 1, "load all")
        update_cells(notebook_path, lambda cells: cells.pop(2))
    update_cells(notebook_path, lambda cells: cells.insert(0, create_cell("mine")))
    renumber_ids(notebook_path)
    rewind.restore(turn.seq)
    assert read_sources(notebook_path) == ["mine", "import", "load", "clean", "plot"]
    assert len({cell["id"] for cell in read_notebook(notebook_path)["cells"]}) == 5


def test_number_selects_a_cell_by_position_despite_numeric_ids(root, rewind):
    notebook_path = root / "n.ipynb"
    write_notebook(notebook_path, ["a", "b", "c"])
    renumber_ids(notebook_path)
    with rewind.turn("Edit") as turn:
        set_source(notebook_path, 0, "A")
        set_source(notebook_path, 1, "B")
        update_cells(notebook_path, list.pop)
    rewind.restore(turn.seq, only=["n.ipynb:1", "n.ipynb:was-3"])
    assert read_sources(notebook_path) == ["a", "B", "c"]


LAYOUTS = st.lists(st.sampled_from("abcdef"), unique=True).flatmap(
    lambda ids: st.tuples(
        *(st.tuples(st.just(id), st.sampled_from(["", "x", f"{id} = 1"])) for id in ids)
    )
)
ORDERS = st.permutations([(id, id) for id in "abcd"]).flatmap(
    lambda cells: st.sampled_from([cells, cells[1:]])
)


@given(st.lists(LAYOUTS | ORDERS, min_size=2, max_size=4), st.booleans())
def test_restore_reverts_any_thread_edits_and_keeps_the_user_edit(root, rewind, versions, ids):
    notebook_path = root / "n.ipynb"

    def write_layout(layout, last):
        cells = [create_cell(text, id if ids else None) for id, text in (*layout, ("z", last))]
        write_notebook(notebook_path, cells, minor=5 if ids else 4)

    write_layout(versions[0], "the last cell")
    seqs = []
    for layout in versions[1:]:
        with rewind.turn("Edit") as turn:
            write_layout(layout, "the last cell")
        seqs.append(turn.seq)
    write_layout(versions[-1], "the last cell, edited")

    def has_layout(layout):
        return read_sources(notebook_path) == [
            *(text for _, text in layout),
            "the last cell, edited",
        ]

    tip = rewind.restore(seqs[0]).tip
    assert has_layout(versions[0])
    rewind.undo()
    assert has_layout(versions[-1])
    for seq, layout in zip(
        [*seqs, tip][::-1] + seqs[1:], versions[::-1] + versions[1:], strict=False
    ):
        rewind.restore(seq)
        assert has_layout(layout)
