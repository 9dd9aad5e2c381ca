"""A project in which the examples of one page of the manual run."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, output_from_msg

from jupyter_rewind import Rewind
from jupyter_rewind.client import cli
from jupyter_rewind.demo import script
from jupyter_rewind.demo.launch import copy_demo_files
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.engine.settings import RewindSettings
from tests.support.editor_kernel import EditorKernel, wait_for_run
from tests.support.settings import get_config_path
from tests.support.terminal import Hooks

_OUTPUT_TYPES = ("stream", "display_data", "execute_result")
_TIMESTAMP_PATTERN = re.compile(r"(^turn \d+  | from )\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
_SESSION_ID = "5b0e9a3c-6a0f-4c58-9d57-0c4f3e1b7a21"
_CONFIG = """
c.RewindSettings.record_runs = {record_runs}
c.RewindKernels.max_seconds = 120
"""


class ExampleSession(ExitStack):
    """`root` must be the working directory. A page's setup comments call the public methods."""

    def __init__(self, root, capture):
        super().__init__()
        self.root, self._capture = root, capture
        self.kernel, self._records_runs = None, False

    def start_demo(self, record_runs=False):
        copy_demo_files(self.root)
        self.start_kernel(record_runs)

    def start_kernel(self, record_runs=False):
        """Start a kernel for the demo's notebook, in place of any that runs."""
        self.close()
        self._records_runs = record_runs
        get_config_path("py").write_text(_CONFIG.format(record_runs=record_runs))
        notebook_path = self.root / script.NOTEBOOK_PATH
        if not notebook_path.exists():
            nbformat.write(nbformat.v4.new_notebook(), notebook_path)
        self.kernel = self.enter_context(EditorKernel(self.root, script.NOTEBOOK_PATH))

    def send_prompts(self, *numbers):
        """Replay the demo's prompts with a step for each lab command, as its persona records."""
        # With other execution counts than the saved ones, each step changes the notebook. A step
        # that changed only variables would not be recorded if the kernel were slow to read.
        self.kernel.run_as_agent("pass")
        with Rewind(self.root, thread="demo") as rewind:
            for scripted_turn in (script.SCRIPTED_TURNS[number - 1] for number in numbers):
                with rewind.turn(scripted_turn.prompt) as turn:
                    for action in scripted_turn.actions:
                        self._perform_action(action, turn)
                    turn.reply(scripted_turn.reply)

    def run_turn(self, prompt, *, shell=None, cell=None):
        """Record a turn that runs the command `shell`, or the code `cell` in the kernel."""
        with Rewind(self.root, thread="agent") as rewind, rewind.turn(prompt) as turn:
            self.run_shell(shell) if shell else self.kernel.run_as_agent(cell)
            turn.reply("Done.")

    def run_claude_turns(self, command_by_prompt):
        """Send Claude Code's hook payloads for each prompt, and write a transcript as it would."""
        hooks = Hooks(self.root)
        hooks.session = _SESSION_ID
        hooks.transcript.parent.mkdir(parents=True)
        parent_id = None
        for prompt, command in command_by_prompt.items():
            hooks.prompt(prompt, key=prompt)
            entry = {"type": "user", "uuid": prompt, "parentUuid": parent_id, "promptId": prompt}
            with hooks.transcript.open("a") as file:
                print(json.dumps(entry | {"message": {"content": prompt}}), file=file)
            parent_id = prompt
            self.run_shell(command)
            hooks.stop()

    def run_shell(self, command):
        subprocess.run(command, shell=True, check=True, capture_output=True)

    def move_to_new_machine(self, file_name):
        """Delete the history, and every file except `file_name`."""
        shutil.rmtree(RewindSettings.load().stores_directory)
        for path in self.root.iterdir():
            if path.name != file_name:
                path.unlink()

    def run_example(self, example):
        """Run `example`, and return its output with this run's paths and times replaced."""
        if example.language == "setup":
            names = (name for name in vars(ExampleSession) if not name.startswith("_"))
            exec(example.source.strip(), {name: getattr(self, name) for name in names})
        elif example.file_name:
            is_config = example.file_name == get_config_path("py").name
            path = get_config_path("py") if is_config else self.root / example.file_name
            path.parent.mkdir(exist_ok=True)
            path.write_text(example.source)
        elif example.language == "console":
            return self._normalize_output(self._run_command(example))
        elif example.language == "ipython":
            return self._normalize_output(self._run_cell(example.source))
        return ""

    def _run_command(self, example):
        words = shlex.split(example.source)
        self._capture.readouterr()
        if words[:2] == ["jupyter", "rewind"] and {"<", ">", "|", "&&"}.isdisjoint(words):
            # A process for each command would take most of the time.
            exit_code = cli.main(words[2:])
        else:
            exit_code = subprocess.run(example.source, shell=True).returncode
        output = "".join(self._capture.readouterr())
        assert bool(exit_code) == ("error: " in output), output
        assert not exit_code or example.output, output
        return output

    def _run_cell(self, source):
        results = []

        def run_cell():
            results.append(self.kernel.run(source))

        if self._records_runs and not source.startswith("%rewind"):
            with Rewind(self.root) as rewind:
                wait_for_run(rewind, run_cell)
        else:
            run_cell()
        # A notebook shows only what follows the last carriage return, which erases the progress.
        return results[0].rpartition("\r")[2]

    def _perform_action(self, action, turn):
        notebook_path = self.root / script.NOTEBOOK_PATH
        notebook = nbformat.read(notebook_path, 4)
        cell_ids = [cell.id for cell in notebook.cells]

        def record_step(tool):
            nbformat.write(notebook, notebook_path)
            turn.step(tool, script.NOTEBOOK_PATH)

        if isinstance(action, script.AddCell):
            cell = new_code_cell(action.source, id=f"added-{turn.seq}")
            notebook.cells.insert(cell_ids.index(action.below) + 1, cell)
            record_step("add-cell")
        else:
            cell = notebook.cells[cell_ids.index(action.cell)]
        if isinstance(action, script.EditCell):
            cell.source = action.source
            record_step("set-cell-content")
        self.kernel.iopub_messages.clear()
        self.kernel.run_as_agent(cell.source)
        cell.outputs = []
        for message in self.kernel.iopub_messages:
            if message["msg_type"] == "execute_input":
                cell.execution_count = message["content"]["execution_count"]
            elif message["msg_type"] in _OUTPUT_TYPES:
                cell.outputs.append(output_from_msg(message))
        record_step("run-cell")

    def _normalize_output(self, output):
        # The demo that readers follow has a server, and so never prints this note.
        output = output.replace(f"{RestoreCode.NO_SERVER()}\n", "")
        output = output.replace(str(self.root), "/home/me/rides")
        output = output.replace(str(self.root.parent), "/home/me")
        output = output.replace(str(Path(sys.prefix)), "/home/me/env")
        output = re.sub(r"(today |\w{3} \d\d) \d\d:\d\d", "today  09:30", output)
        output = re.sub(_TIMESTAMP_PATTERN, r"\g<1>2027-01-08 09:30:00", output)
        output = re.sub(
            r"(?<=--resume )[0-9a-f-]{36}", "9c1d7e52-3b8a-4f06-a1c4-7d2e5f80b936", output
        )
        return "\n".join(line.rstrip() for line in output.splitlines()).rstrip()
