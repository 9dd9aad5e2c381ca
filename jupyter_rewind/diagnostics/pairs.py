"""Messages about notebooks that jupytext pairs with a text file."""

from jupyter_rewind.diagnostics.core import Code


class PairCode(Code):
    """Notes of a plan."""

    TEXT_FOLLOWS = "{text} is paired with {notebook}, and gets the same cells."
    DIVERGED = (
        "{notebook} and its paired file {text} each have edits that the other lacks, so they are "
        "merged separately; jupytext opens the notebook with the cells of {text}, and "
        "`jupytext --diff` compares them."
    )
    UNREADABLE = "{path} is merged without its jupytext pair, as jupytext failed ({error})."
