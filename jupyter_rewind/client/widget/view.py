"""The ipywidgets view of `PickerModel`."""

from collections.abc import Hashable
from functools import partial
from importlib.resources import files
from itertools import count
from typing import Any

from ipywidgets import HTML, Box, RadioButtons, Select, Text, Textarea, ToggleButton, VBox

from jupyter_rewind.client.widget import rendering
from jupyter_rewind.client.widget.controls import (
    Binder,
    CommandRow,
    InputBarrier,
    KeyedBox,
    create_checkbox,
    set_checkbox,
    set_visible,
)
from jupyter_rewind.client.widget.model import PickerModel
from jupyter_rewind.client.widget.plan_view import PlanView
from jupyter_rewind.client.widget.rendering import escape_html
from jupyter_rewind.client.widget.summary import SummaryModel
from jupyter_rewind.commands import log
from jupyter_rewind.commands.text import render_lines
from jupyter_rewind.diagnostics.client import WidgetCode

_MIN_ROW_COUNT, _MAX_ROW_COUNT = 4, 10


class Picker(VBox):  # type: ignore[misc]
    """Shows `model`. The controls stand above all that changes in height, so that none moves."""

    def __init__(self, model: PickerModel) -> None:
        self._model, self._binder, self._click_counts = model, Binder(), count()
        style = files(__package__).joinpath("picker.css").read_text(encoding="utf-8")
        title = HTML(f"<style>{style}</style><b>Rewind</b>")
        self.barrier = InputBarrier()
        self._header_buttons = CommandRow(self._handle_click)
        self._buttons = CommandRow(self._handle_click)
        self._undo_text, self._status, self._headline, self._shield = (
            HTML(_dom_classes=[f"rewind-{name}"])
            for name in ("undo", "status", "headline", "shield")
        )
        self._search = Text(placeholder="Search", description="Search the checkpoints")
        self._steps = create_checkbox(self._binder, self._filter_list)
        row_count = min(max(len(model.list.rows) + 2, _MIN_ROW_COUNT), _MAX_ROW_COUNT)
        self._list = Select(rows=row_count, description="Checkpoints", _dom_classes=["rewind-list"])
        self._actions = RadioButtons(orientation="horizontal")
        self._text, self._preview = HTML(), KeyedBox("rewind-column")
        self._binder.observe_value(self._search, self._filter_list)
        self._binder.observe_value(self._list, model.select_checkpoint)
        self._binder.observe_value(self._actions, model.choose_action)
        children = [
            _create_row(title, self._header_buttons, self._undo_text),
            _create_row(self._search, self._steps),
            *(self._list, self._actions, self._buttons, self._status, self._headline),
            *(self._text, self._preview, self._shield),
        ]
        super().__init__(children, _dom_classes=["rewind-picker"])
        model.on_change = self._update_view
        self._update_view()

    def __repr__(self) -> str:
        """Return the list as text, for front ends without widgets."""
        text = render_lines(log.format_log(list(self._model.list.checkpoints.values())))
        return text or str(self._model.get_hint())

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return {**super()._repr_mimebundle_(**options), "text/plain": repr(self)}

    def _filter_list(self, _: object) -> None:
        self._model.filter_list(self._search.value, shows_steps=self._steps.value)

    def _handle_click(self, command_id: Hashable, button: ToggleButton) -> None:
        if any(view.binder.has_input for view in self._preview.children):
            self.barrier.schedule_call(partial(self._run_command, command_id, button))
        else:
            self._run_command(command_id, button)

    def _run_command(self, command_id: Hashable, button: ToggleButton) -> None:
        try:
            self._model.run_command(command_id)
        finally:
            # A new element covers the controls briefly, as a command can end within a double-click.
            self._shield.value = f'<div data-click="{next(self._click_counts)}"></div>'
            button.value = False

    def _update_view(self) -> None:
        model, set_traits = self._model, self._binder.set_traits
        self._update_status()
        if model.progress:
            return
        self._header_buttons.show_commands(model.list_header_commands())
        undo = model.undo_status.undo
        self._undo_text.value = escape_html(f"Undo takes back {undo.summary}" if undo else "")
        set_checkbox(self._binder, self._steps, "Show steps", is_checked=model.list.shows_steps)
        set_visible(self._steps, model.list.has_steps)
        seq = model.checkpoint.seq if model.checkpoint else None
        set_traits(self._list, options=tuple(map(tuple, model.list.rows)), value=seq)
        options = tuple((action.value, action) for action in model.actions)
        set_traits(self._actions, options=options, value=model.action if options else None)
        set_visible(self._actions, len(options) > 1)
        self._buttons.show_commands(model.list_commands())
        self._update_headline()
        self._text.value = rendering.render_result(model.result) if model.result else ""
        if model.prompt:
            self._text.value = rendering.render_text("The prompt", model.prompt)
        sources = filter(None, [model.summary or model.plan])
        for view in self._preview.update_children(sources, self._create_preview).values():
            view.update_view()

    def _update_status(self) -> None:
        model = self._model
        if model.progress:
            self._status.value = (
                f'<div role="status" class="rewind-progress">{model.progress}</div>'
            )
            return
        text = escape_html(model.error or model.message or model.get_hint() or "")
        role = "alert" if model.error else "status"
        wait = f'<div class="rewind-wait">{WidgetCode.WAITING()}</div>'
        self._status.value = f'<div role="{role}">{text}</div>{wait}'

    def _update_headline(self) -> None:
        model = self._model
        result = model.result or (model.plan and model.plan.preview)
        headline = model.summary.get_headline() if model.summary else result and result.headline
        self._headline.value = rendering.render_headline(headline) if headline else ""

    def _create_preview(self, source: Any) -> Any:
        if isinstance(source, SummaryModel):
            return _SummaryView(self._model, source)
        return PlanView(self._model, source)


class _SummaryView(VBox):  # type: ignore[misc]
    def __init__(self, model: PickerModel, summary: SummaryModel) -> None:
        self._summary, self.binder = summary, Binder()
        label = "Focus of the draft (optional)"
        focus = Text(model.focus, placeholder=label, description=label)
        self._editor = Textarea(rows=8, placeholder="Summary", description="Summary")
        self._replaced_texts = HTML()

        def set_text(text: str) -> None:
            summary.text = text
            model.on_change()

        self.binder.observe_value(focus, lambda text: setattr(model, "focus", text))
        self.binder.observe_value(self._editor, set_text)
        super().__init__([focus, self._editor, self._replaced_texts])

    def update_view(self) -> None:
        self.binder.set_traits(self._editor, value=self._summary.text)
        self._replaced_texts.value = "".join(
            rendering.render_text("Your text, which a draft replaced", text)
            for text in self._summary.replaced_texts
        )


def _create_row(*children: Any) -> Box:
    return Box(children, _dom_classes=["rewind-row"])
