from pathlib import Path

from jupyter_rewind import ConflictError, Rewind

with Rewind(".", thread="my-agent") as rewind:
    with rewind.turn("Write a report") as turn:  # captures on entry and on exit
        Path("report.md").write_text("Draft")
        turn.step("write_file", "report.md")  # optional, after each tool call
        turn.reply("Wrote report.md.")

    Path("report.md").write_text("Draft, edited by hand")
    try:
        rewind.restore(turn.seq)
    except ConflictError as error:
        print(error.conflicts[0].path)
        result = rewind.restore(turn.seq, conflicts="overwrite")

    assert result.prompt == "Write a report"
    assert rewind.messages() == []
    rewind.undo()
