"""The entry point of `jupyter rewind`, which imports only what the first argument needs."""

import os
import sys
from collections.abc import Sequence

lazy from jupyter_rewind.client import hook
lazy from jupyter_rewind.client.completion import complete_command_line
lazy from jupyter_rewind.client.shell import run_command_line
lazy from jupyter_rewind.client.startup import configure_interpreter

_LONG_RUNNING_COMMANDS = {"demo", "mcp"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. Without `argv`, this process is the program."""
    if argv is None and not _LONG_RUNNING_COMMANDS & {*sys.argv[1:2]}:
        configure_interpreter()
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        if "_ARGCOMPLETE" in os.environ:
            complete_command_line()
        if argv[:1] == ["hook"] and not {"-h", "--help"} & {*argv}:
            return hook.main(argv[1:])
        return run_command_line(argv)
    except BrokenPipeError:
        # Otherwise the flush at exit fails again, and prints a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
