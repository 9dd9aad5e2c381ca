"""Messages about prompts that do not come through a Jupyter AI chat."""

from jupyter_rewind.diagnostics.core import Code


class PromptCode(Code):
    """`%%ai`, Notebook Intelligence and `api/ai/message`."""

    NOT_RECORDED = "cannot record a prompt in {thread}: {error}"
    MEMORY_RESTORED = "The model's history in {thread} matches the conversation."
    MEMORY_DEFERRED = "The model's history in {thread} is set at its next prompt."
    SIDEBAR_UNCHANGED = "Notebook Intelligence's sidebar still shows its earlier messages."
    SESSION_NOT_CLEARED = "cannot start a new agent session: {error}"
