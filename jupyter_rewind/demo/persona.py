"""The demo's agent. It works in the user's tab through lab commands, as real agents do."""

import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from jupyter_ai_persona_manager import BasePersona, PersonaDefaults
from jupyterlab_commands_toolkit.tools import emit_and_wait_for_result

from jupyter_rewind.agents.memory import PersonaMemory, Progress
from jupyter_rewind.demo import script
from jupyter_rewind.diagnostics.agents import MemoryCode
from jupyter_rewind.history.conversation import Memory, ToolCall
from jupyter_rewind.history.tool_calls import format_arguments


class _LabCommandError(Exception):
    """A lab command failed."""


class _UndefinedNameError(_LabCommandError):
    """A cell raised `NameError`."""


class ScriptedPersona(BasePersona):
    """Answers the prompts in `script.SCRIPTED_TURNS`."""

    progress: Progress | None = None

    @property
    def id(self) -> str:
        return script.AGENT_ID

    @property
    def defaults(self) -> PersonaDefaults:
        return PersonaDefaults(
            name=script.AGENT_NAME,
            description="Follows a script, and needs no key.",
            avatar_path=str(script.AVATAR_PATH),
            system_prompt="",
        )

    async def process_message(self, message: Any) -> None:
        scripted_turn = script.find_scripted_turn(message.body)
        if scripted_turn is None:
            self.send_message(script.UNKNOWN_PROMPT_REPLY)
            return
        self.set_status("is working in the notebook...")
        try:
            # This has a short timeout, unlike running a cell, and so fails early if no tab listens.
            await self._run_lab_command("get-notebook-info", createWidget=True)
            for action in scripted_turn.actions:
                await self._perform_action(action)
        except _LabCommandError as error:
            self.send_message(f"I had to stop, because {script.NOTEBOOK_PATH} answered: {error}")
        else:
            self.send_message(scripted_turn.reply)
        finally:
            self.clear_status()

    async def _perform_action(
        self, action: script.RunCell | script.EditCell | script.AddCell
    ) -> None:
        if isinstance(action, script.AddCell):
            added = await self._run_lab_command(
                "add-cell", referenceCellId=action.below, content=action.source
            )
            cell_id = added["cellId"]
        else:
            cell_id = action.cell
        if isinstance(action, script.EditCell):
            await self._run_lab_command(
                "set-cell-content", cellId=cell_id, content=action.source, showDiff=False
            )
        try:
            await self._run_cell(cell_id)
        except _UndefinedNameError:
            # The kernel is new, or a restore removed the data from it.
            await self._run_cell(script.LOAD_CELL_ID)
            await self._run_cell(cell_id)

    async def _run_cell(self, cell_id: str) -> None:
        await self._run_lab_command("run-cell", timeout=120, cellId=cell_id, recordTiming=False)

    async def _run_lab_command(
        self, name: str, timeout: float = 30, **arguments: Any
    ) -> dict[str, Any]:
        directory = posixpath.dirname(self.chat.get_path())
        arguments["notebookPath"] = posixpath.join(directory, script.NOTEBOOK_PATH)
        command = {"name": f"jupyterlab-ai-commands:{name}", "args": arguments}
        if client_id := (self.processing_message.metadata or {}).get("web_client_id"):
            command["client_id"] = client_id
        response = await emit_and_wait_for_result(command, timeout=timeout)
        result: dict[str, Any] = response.get("result") or {}
        if self.progress:
            await self.progress.step(ToolCall(name, format_arguments(arguments)))
        if not (response.get("success") and result.get("success", True)):
            is_name_error = result.get("errorName") == "NameError"
            raise (_UndefinedNameError if is_name_error else _LabCommandError)(
                response.get("error") or result.get("errorValue") or result.get("message")
            )
        return result


class NoMemory(PersonaMemory):
    """The adapter for `ScriptedPersona`, which is stateless."""

    reports_steps = True

    async def write(self, memory: Memory) -> str:
        return str(MemoryCode.NO_MEMORY())

    @asynccontextmanager
    async def watch(self, progress: Progress) -> AsyncIterator[None]:
        self.persona.progress = progress
        yield
