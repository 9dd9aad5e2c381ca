"""Recognizing a kernel that nbconvert or papermill started from a named kernelspec."""

import re

import psutil

_PROGRAM_PATTERN = re.compile(r"(.*[\\/])?((jupyter-)?(nbconvert|execute)|papermill)(\.exe)?")
# The interpreter and its options precede the program's name.
_MAX_ARGUMENT_COUNT = 4


def is_batch_job() -> bool:
    """Return whether the parent or grandparent process is a program that executes notebooks."""
    try:
        command_lines = [parent.cmdline() for parent in psutil.Process().parents()[:2]]
    except psutil.Error:
        return False
    arguments = (argument for line in command_lines for argument in line[:_MAX_ARGUMENT_COUNT])
    return any(map(_PROGRAM_PATTERN.fullmatch, arguments))
