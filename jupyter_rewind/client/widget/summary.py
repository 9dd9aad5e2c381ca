"""The draft of a summary, and its preview."""

from dataclasses import replace

from jupyter_rewind.api.requests import SummarizeRequest
from jupyter_rewind.commands.declaration import RequestRunner
from jupyter_rewind.diagnostics.client import WidgetCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.operations import ConversationCode
from jupyter_rewind.errors import StalePlanError


class SummaryModel:
    """The text that `request` is to put in place of its span. Only `write_draft` asks a model."""

    def __init__(self, runner: RequestRunner, request: SummarizeRequest) -> None:
        self._runner, self._request = runner, request
        self.text = ""
        self.replaced_texts: list[str] = []
        """The user's edits that a new draft has replaced."""
        self._draft = ""
        self._draft_headline: Diagnostic | None = None
        self._span: object = None
        """The description of the messages to replace, when the user last saw the preview."""

    @property
    def version(self) -> object:
        """A value that changes when the preview does for any reason but the user's typing."""
        return self._draft, self._span

    def get_blocker(self) -> Diagnostic | None:
        """Return what the user has to do before the summary can be applied."""
        return None if self.text.strip() else WidgetCode.SUMMARY_EMPTY()

    def get_headline(self) -> Diagnostic:
        """Return the preview of the draft, or else what any text would replace."""
        if self._draft_headline and self.text == self._draft:
            return self._draft_headline
        is_from = self._request.direction == "from"
        return WidgetCode.SUMMARY_FROM() if is_from else WidgetCode.SUMMARY_UP_TO()

    def write_draft(self, focus: str) -> None:
        """Replace `text` by a draft of the thread's agent, which concentrates on `focus`."""
        preview = self._runner.run(replace(self._request, focus=focus or None, dry_run=True))
        if self.text.strip() and self.text != self._draft:
            self.replaced_texts.append(self.text)
        self.text = self._draft = preview.text or ""
        self._draft_headline, self._span = preview.headline, preview.headline.arguments["span"]

    def build_request(self) -> SummarizeRequest:
        """Return the request that applies `text`.

        Raises `StalePlanError`, once, if the span has gained or lost messages since the draft.
        """
        request = replace(self._request, text=self.text)
        preview = self._runner.run(replace(request, dry_run=True))
        span, self._span = self._span, preview.headline.arguments["span"]
        if span not in (None, self._span):
            self._draft_headline = preview.headline
            raise StalePlanError(ConversationCode.STALE_SUMMARY())
        return request
