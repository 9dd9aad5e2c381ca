"""The changes of a preview, each with its checkbox, its conflicts and its diff."""

from collections.abc import Collection
from functools import partial
from itertools import islice

from ipywidgets import HTML, Button, Checkbox, Dropdown, Textarea, VBox

from jupyter_rewind.client.widget import rendering
from jupyter_rewind.client.widget.controls import (
    Binder,
    KeyedBox,
    create_checkbox,
    set_checkbox,
    set_visible,
)
from jupyter_rewind.client.widget.model import PickerModel
from jupyter_rewind.client.widget.plan import Conflict, Item, PlanModel
from jupyter_rewind.commands.changes import format_signed_change
from jupyter_rewind.commands.text import render_line, to_single_line
from jupyter_rewind.merge.changes import HunkChoice

_PAGE_LENGTH = 20
_MAX_EDITOR_ROW_COUNT = 15
_UNIT_OPTIONS = (
    ("Choose…", HunkChoice.STOP),
    ("Keep mine", HunkChoice.KEEP_MINE),
    ("Overwrite", HunkChoice.OVERWRITE),
)
_HUNK_OPTIONS = (*_UNIT_OPTIONS, ("Edit", HunkChoice.EDITED))


class PlanView(VBox):  # type: ignore[misc]
    """The view of one `PlanModel`. Conflicts come first, and a long list has pages."""

    def __init__(self, model: PickerModel, plan: PlanModel) -> None:
        self._model, self._plan, self.binder = model, plan, Binder()
        self._limit = _PAGE_LENGTH
        # The order is fixed, so that an item does not move when a choice adds a conflict.
        self._conflict_keys = {key for key, item in plan.items.items() if item.conflicts}
        self._select_all = create_checkbox(
            self.binder, lambda is_checked: self._select_items(plan.items, is_checked)
        )
        self._items, self._optional_files = KeyedBox("rewind-column"), KeyedBox("rewind-column")
        self._more_button, self._details = Button(), HTML()
        self._more_button.on_click(self._show_next_page)
        lists = [self._select_all, self._optional_files, self._items, self._more_button]
        super().__init__([*lists, self._details])

    def update_view(self) -> None:
        """Show the present state of the plan."""
        plan, selection = self._plan, self._plan.selection
        is_all_selected = selection.excluded_keys.isdisjoint(plan.items)
        set_checkbox(self.binder, self._select_all, "All changes", is_checked=is_all_selected)
        set_visible(self._select_all, len(plan.items) > 1 and not plan.optional_paths)
        keys = sorted(plan.items, key=lambda key: key not in self._conflict_keys)
        views = self._items.update_children(keys[: self._limit], self._create_item_view)
        for key, view in views.items():
            view.update_view(plan.items[key])
        paths = islice(plan.optional_paths, self._limit)
        for path, checkbox in self._optional_files.update_children(
            paths, self._create_file
        ).items():
            label = f"Also restore {to_single_line(path)}, which may be someone else's change"
            set_checkbox(self.binder, checkbox, label, is_checked=path in selection.included_paths)
        hidden_count = sum(
            max(0, len(names) - self._limit) for names in (keys, plan.optional_paths)
        )
        self._more_button.description = f"Show more ({hidden_count:,} left)"
        set_visible(self._more_button, hidden_count)
        title = "Your edit of a conflict that has changed since. It is not applied."
        unused_texts = (rendering.render_text(title, text) for text in plan.list_unused_texts())
        self._details.value = "".join([*unused_texts, rendering.render_details(plan.preview)])

    def _show_next_page(self, _: Button) -> None:
        self._limit += _PAGE_LENGTH
        self.update_view()

    def _select_items(self, keys: Collection[str], is_checked: bool) -> None:
        excluded = self._plan.selection.excluded_keys
        update = excluded.difference_update if is_checked else excluded.update
        self._model.change_plan(self._plan, partial(update, keys))

    def _create_item_view(self, key: str) -> _ItemView:
        checkbox = create_checkbox(self.binder, partial(self._select_items, [key]))
        return _ItemView(self._model, self._plan, self.binder, checkbox)

    def _create_file(self, path: str) -> Checkbox:
        def include_file(is_checked: bool) -> None:
            paths = self._plan.selection.included_paths
            self._model.change_plan(
                self._plan, partial(paths.add if is_checked else paths.discard, path)
            )

        return create_checkbox(self.binder, include_file)


class _ItemView(VBox):  # type: ignore[misc]
    def __init__(
        self, model: PickerModel, plan: PlanModel, binder: Binder, checkbox: Checkbox
    ) -> None:
        self._plan, self._binder, self._checkbox = plan, binder, checkbox
        self._create_conflict_view = partial(_ConflictView, model, plan, binder)
        self._conflicts, self._content = KeyedBox("rewind-column"), HTML()
        super().__init__([checkbox, self._conflicts, self._content], _dom_classes=["rewind-item"])

    def update_view(self, item: Item) -> None:
        is_checked = item.change.key not in self._plan.selection.excluded_keys
        label = render_line(format_signed_change(item.change))
        set_checkbox(self._binder, self._checkbox, label, is_checked=is_checked)
        conflicts = item.conflicts if is_checked else ()
        for view in self._conflicts.update_children(conflicts, self._create_conflict_view).values():
            view.update_view()
        choices = set(map(self._plan.get_choice, conflicts))
        if HunkChoice.STOP in choices or HunkChoice.EDITED in choices:
            # The outcome is not decided yet, or changes with each key in an editor.
            self._content.value = ""
        elif item.is_planned:
            self._content.value = rendering.render_change_content(item.change)
        else:
            self._content.value = '<div class="rewind-muted">Stays as it is.</div>'


class _ConflictView(VBox):  # type: ignore[misc]
    def __init__(
        self, model: PickerModel, plan: PlanModel, binder: Binder, conflict: Conflict
    ) -> None:
        self._plan, self._binder, self._conflict = plan, binder, conflict
        options = _HUNK_OPTIONS if conflict.is_hunk else _UNIT_OPTIONS
        self._dropdown = Dropdown(options=options, description=f"Choice for {conflict.title}")
        row_count = min(conflict.mine.count("\n") + 2, _MAX_EDITOR_ROW_COUNT)
        self._editor = Textarea(
            plan.get_text(conflict), rows=row_count, description=f"Text for {conflict.title}"
        )
        self._editor.add_class("rewind-code")

        def set_text(text: str) -> None:
            if plan.set_text(conflict, text):
                model.change_plan(plan, lambda: None)

        binder.observe_value(self._editor, set_text)
        binder.observe_value(
            self._dropdown,
            lambda choice: model.change_plan(plan, partial(plan.set_choice, conflict, choice)),
        )
        versions = conflict.title, conflict.reason, conflict.mine, conflict.theirs
        super().__init__([HTML(rendering.render_conflict(*versions)), self._dropdown, self._editor])

    def update_view(self) -> None:
        choice = self._plan.get_choice(self._conflict)
        self._binder.set_traits(self._dropdown, value=choice)
        set_visible(self._editor, choice == HunkChoice.EDITED)
