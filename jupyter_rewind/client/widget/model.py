"""The state of the widget, and what each of its controls does."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from jupyter_rewind.api import requests
from jupyter_rewind.api.errors import ConflictError
from jupyter_rewind.api.results import CheckpointInfo, Result, UndoStatus
from jupyter_rewind.client.widget.actions import (
    SUMMARY_DIRECTIONS,
    Action,
    build_checkpoint_request,
    build_undo_request,
    list_actions,
)
from jupyter_rewind.client.widget.checkpoint_list import CheckpointList
from jupyter_rewind.client.widget.plan import MergeRequest, PlanModel, Selection
from jupyter_rewind.client.widget.summary import SummaryModel
from jupyter_rewind.commands.declaration import CommandContext, RequestRunner
from jupyter_rewind.commands.messages import format_diagnostic, split_hint
from jupyter_rewind.commands.stale_cells import format_stale_cell_run, run_stale_cells
from jupyter_rewind.commands.text import render_lines
from jupyter_rewind.diagnostics.client import CommandCode, WidgetCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import BusyError, RewindError, StalePlanError

_PROGRAM = CommandContext().program


class Command(NamedTuple):
    """A button."""

    label: str
    target: Hashable
    """What it acts on. A click on a button with another label or target is ignored."""
    run: Callable[[], None]
    is_enabled: bool = True
    is_primary: bool = False
    tooltip: str = ""

    @property
    def id(self) -> Hashable:
        """The argument of `PickerModel.run_command`."""
        return self.label, self.target


class PickerModel:
    """A list of checkpoints with Undo and Redo, and the preview of an action on one of them."""

    def __init__(
        self,
        runner: RequestRunner,
        get_context: Callable[[], CommandContext],
        query: requests.CheckpointsRequest,
    ) -> None:
        """`get_context` is called for each request, since the notebook can be renamed."""
        self._runner, self._get_context, self._thread = runner, get_context, query.thread
        self.on_change: Callable[[], None] = lambda: None
        self.list = CheckpointList(runner, query)
        self.undo_status = UndoStatus("")
        self.focus = ""
        """What the draft of a summary concentrates on."""
        self.progress: Diagnostic | None = None
        self.message = self.error = ""
        # Under subshells, each control can have a thread of its own.
        self._lock = threading.RLock()
        self._selections: defaultdict[Hashable, Selection] = defaultdict(Selection)
        self._summaries: dict[Hashable, SummaryModel] = {}
        self._clear_selection()
        self._load_history()

    def select_checkpoint(self, seq: int | None) -> None:
        """Offer the actions that apply to the checkpoint `seq`, and preview the first."""
        with self._track_request(WidgetCode.COMPARING()):
            self._select_checkpoint(seq)

    def choose_action(self, action: Action) -> None:
        """Preview `action`, if it is one of `actions`."""
        with self._track_request(WidgetCode.COMPARING()):
            if action in self.actions:
                self._preview_action(action)

    def filter_list(self, search_text: str, *, shows_steps: bool) -> None:
        """Show the rows that match `search_text`. The preview closes if its row is not one."""
        with self._track_request(WidgetCode.LOADING()):
            self.list.search_text, self.list.shows_steps = search_text, shows_steps
            self.list.update_rows()
            if self.checkpoint and all(row.seq != self.checkpoint.seq for row in self.list.rows):
                self._clear_selection()

    def change_plan(self, plan: PlanModel, change: Callable[[], object]) -> None:
        """Call `change`, which changes the selection of `plan`, and preview the outcome."""
        with self._track_request(WidgetCode.COMPARING()):
            change()
            if plan is self.plan:
                plan.load_preview()

    def run_command(self, command_id: Hashable) -> None:
        """Run a command, unless it was replaced or disabled before its click arrived."""
        with self._lock:
            commands = [*self.list_header_commands(), *self.list_commands()]
            if command := next((c for c in commands if c.id == command_id and c.is_enabled), None):
                with self._track_request(WidgetCode.WORKING()):
                    command.run()

    def list_header_commands(self) -> list[Command]:
        """Return Undo, Redo and Refresh."""
        operations = {Action.UNDO: self.undo_status.undo, Action.REDO: self.undo_status.redo}
        commands = [
            Command(
                action,
                operation.tip if operation else None,
                partial(self._reverse_operation, action),
                is_enabled=bool(operation),
                tooltip=f"{action} {operation.summary}" if operation else "",
            )
            for action, operation in operations.items()
        ]
        return [*commands, Command("Refresh", None, self._refresh_state)]

    def list_commands(self) -> list[Command]:
        """Return the buttons of the preview or of the result."""
        if self.result and self.result.stale_cells:
            run = partial(self._run_stale_cells, self.result)
            return [Command("Run the stale cells", self.result.tip, run)]
        commands, action, source = [], self.action, self.summary or self.plan
        if action and source:
            label = "Interrupt and go on" if self._needs_confirmation else action.submit_label
            target = self._get_draft_key(action), source.version
            run, is_enabled = partial(self._submit_action, action, source), not source.get_blocker()
            commands.append(Command(label, target, run, is_enabled, is_primary=True))
        if action and self.summary:
            run = partial(self._write_draft, self.summary)
            commands.append(Command("Write a draft", self._get_draft_key(action), run))
        if self.checkpoint or action:
            commands.append(Command("Never mind", None, self._clear_selection))
        return commands

    def get_hint(self) -> Diagnostic | None:
        """Return what the user has to do next, if no button says it."""
        if self.action and (source := self.summary or self.plan):
            return source.get_blocker()
        if self.checkpoint or self.result:
            return None
        if self.list.rows:
            return WidgetCode.SELECT_CHECKPOINT()
        if self.list.checkpoints:
            return CommandCode.NO_MATCH(filters=self.list.search_text)
        return CommandCode.NO_CHECKPOINTS(program=_PROGRAM)

    @contextmanager
    def _track_request(self, progress: Diagnostic) -> Iterator[None]:
        """Show `progress` during the block, and then the new state or the error."""
        with self._lock:
            self.message = self.error = ""
            self._show_progress(progress)
            try:
                yield
            except RewindError as error:
                self.error = format_diagnostic(error.diagnostic, _PROGRAM)
            finally:
                self._show_progress(None)

    def _show_progress(self, progress: Diagnostic | None) -> None:
        self.progress = progress
        self.on_change()

    def _clear_selection(self) -> None:
        self.checkpoint: CheckpointInfo | None = None
        self.prompt = ""
        """The whole prompt of `checkpoint`, if its title is not all of it."""
        self.actions: list[Action] = []
        self.action: Action | None = None
        self.plan: PlanModel | None = None
        self.summary: SummaryModel | None = None
        self.result: Result | None = None
        self._needs_confirmation = False

    def _load_history(self) -> None:
        self.list.load_checkpoints()
        self._load_undo_status()

    def _load_undo_status(self) -> None:
        self.undo_status = UndoStatus("")
        # A workspace with no thread has no undo stack.
        with suppress(RewindError):
            request = requests.UndoStatusRequest(self._thread, self._get_context().notebook)
            self.undo_status = self._runner.run(request)

    def _refresh_state(self) -> None:
        seq, action = self.checkpoint.seq if self.checkpoint else None, self.action
        self._load_history()
        self._select_checkpoint(seq)
        if action and action in self.actions[1:]:
            self._preview_action(action)

    def _select_checkpoint(self, seq: int | None) -> None:
        self._clear_selection()
        if not (checkpoint := self.list.checkpoints.get(seq or 0)):
            return
        self.checkpoint = checkpoint
        # Another front end may have run an operation since the list was loaded.
        self._load_undo_status()
        details = self._runner.run(requests.CheckpointDetailsRequest(checkpoint.seq))
        self.prompt = "" if details.prompt in (None, checkpoint.prompt) else str(details.prompt)
        action = Action.CODE if checkpoint.kind.is_code_only else Action.BOTH
        try:
            self.plan = self._create_plan(action)
        except RewindError as error:
            if action == Action.CODE:
                raise
            self.message = format_diagnostic(WidgetCode.CODE_UNAVAILABLE(error=error), _PROGRAM)
            self.plan = self._create_plan(action := Action.CONVERSATION)
        has_code = bool(self.plan.items or self.plan.optional_paths)
        self.actions = list_actions(checkpoint, details, self.plan.preview, has_code=has_code)
        # With no action, the notes of the preview say why nothing can be restored.
        self.action = next(iter(self.actions), None)
        if self.action not in (None, action):
            self._preview_action(self.actions[0])

    def _preview_action(self, action: Action) -> None:
        self.action, self.plan, self.summary, self._needs_confirmation = action, None, None, False
        if self.checkpoint and (direction := SUMMARY_DIRECTIONS.get(action)):
            request = requests.SummarizeRequest(self.checkpoint.seq, direction)
            summary = SummaryModel(self._runner, request)
            self.summary = self._summaries.setdefault(self._get_draft_key(action), summary)
        else:
            self.plan = self._create_plan(action)

    def _get_draft_key(self, action: Action) -> Hashable:
        """Return the key of what was chosen and typed, which the restores of code share."""
        target = self.checkpoint.seq if self.checkpoint else self.undo_status
        return target, Action.CODE if action == Action.BOTH else action

    def _create_plan(self, action: Action) -> PlanModel:
        checkpoint, status = self.checkpoint, self.undo_status

        def build_request() -> MergeRequest:
            cell = self._get_context().calling_cell
            if checkpoint:
                return build_checkpoint_request(action, checkpoint, cell)
            return build_undo_request(action, status, cell)

        return PlanModel(self._runner, build_request, self._selections[self._get_draft_key(action)])

    def _write_draft(self, summary: SummaryModel) -> None:
        self._show_progress(WidgetCode.DRAFTING())
        summary.write_draft(self.focus)

    def _submit_action(self, action: Action, source: PlanModel | SummaryModel) -> None:
        draft_key = self._get_draft_key(action)
        try:
            self._run_request(replace(source.build_request(), confirm=self._needs_confirmation))
        except (BusyError, ConflictError, StalePlanError) as error:
            self._show_refusal(error)
            if self.plan and not isinstance(error, BusyError):
                self.plan.load_preview(getattr(error, "conflicts", ()))
        else:
            self._selections.pop(draft_key, None)
            self._summaries.pop(draft_key, None)

    def _reverse_operation(self, action: Action) -> None:
        cell = self._get_context().calling_cell
        try:
            self._run_request(build_undo_request(action, self.undo_status, cell))
        except (BusyError, ConflictError) as error:
            self._clear_selection()
            self._preview_action(action)
            self._show_refusal(error)
        except RewindError:
            self._load_history()
            raise

    def _show_refusal(self, error: RewindError) -> None:
        # The controls replace the hint, which names command-line options.
        self.error = split_hint(error.diagnostic, _PROGRAM)[0]
        if isinstance(error, BusyError):
            self._needs_confirmation = True
        else:
            self.error = str(WidgetCode.PREVIEW_REFRESHED(reason=self.error))

    def _run_request(self, request: requests.Request[Result]) -> None:
        result = self._runner.run(request)
        self._clear_selection()
        self.result, self._thread = result, result.thread
        self._load_history()

    def _run_stale_cells(self, result: Result) -> None:
        run = run_stale_cells(self._runner, result.stale_cells)
        self.result = replace(result, stale_cells=run.not_open)
        self.message = render_lines(format_stale_cell_run(run))
