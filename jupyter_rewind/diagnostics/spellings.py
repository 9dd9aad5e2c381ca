"""Messages about names that a file system does not distinguish."""

from jupyter_rewind.diagnostics.core import Code


class SpellingCode(Code):
    """The reasons why a path was not restored."""

    NAME_COLLISION = (
        "this file system does not distinguish its name from '{name}', which was kept; rename "
        "that one and restore again"
    )
