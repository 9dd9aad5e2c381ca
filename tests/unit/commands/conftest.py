import pytest

from jupyter_rewind.commands.declaration import CommandContext, Frontend
from jupyter_rewind.commands.grammar import parse_line
from jupyter_rewind.commands.runner import run_invocation


class ConstantRunner:
    def __init__(self, response):
        self.response = response

    def run(self, request):
        return self.response


@pytest.fixture
def format_output():
    """Return the lines that a command prints when the engine's response is `response`."""

    def run_with_response(line, response, **context):
        invocation = parse_line(line, CommandContext(**context))
        return run_invocation(Frontend(ConstantRunner(response)), invocation).text.splitlines()

    return run_with_response
