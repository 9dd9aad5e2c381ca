"""Messages of `forget --text`. None of them may quote the text."""

from jupyter_rewind.diagnostics.core import Code


class ForgetTextCode(Code):
    """What was removed, what remains, and why a text is refused."""

    REMOVED = "Removed the text from the history of {root}: {locations}."
    TO_REMOVE = "Would remove the text from the history of {root}: {locations}."
    NOT_FOUND = "No history has the text."
    FILES = "the files {names}"
    VARIABLES = "the variables {names}"
    CONVERSATIONS = "the prompts or messages of {names}"
    VERSIONS_DROPPED = (
        "A mask would corrupt these, so their versions with the text go whole: {names}."
    )
    STILL_PRESENT = (
        "These still have the text in {root}, and no checkpoint or restore covers them until you "
        "remove it: {names}."
    )
    OUT_OF_REACH = (
        "Rewind does not change your files, git commits, exported bundles or agents' own "
        "transcripts, and cannot search compressed or encoded data. Revoke a leaked secret."
    )
    MASK_WRITTEN = "These get {mask} in place of a forgotten text; enter its value again: {paths}."
    VARIABLE_DROPPED = "it held a text that was forgotten"
    LENGTH_INVALID = (
        "the text must have {minimum} to {maximum} characters, not {length} (nothing was changed)"
    )
    TEXT_INVALID = (
        "the text must be UTF-8 with no NUL, and not a part of {mask} (nothing was changed)"
    )
    OTHER_TARGET_GIVEN = (
        "--text takes no value and no other target, since it reads the text from a prompt or from "
        "standard input (nothing was changed)"
    )
