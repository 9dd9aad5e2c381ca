"""Connecting each source of prompts to the engine."""

from jupyter_rewind.compat.notebook_intelligence import intercept_chat_requests
from jupyter_rewind.compat.persona_manager import intercept_direct_messages
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
from jupyter_rewind.server.kernels.registry import KernelRegistry
from jupyter_rewind.server.prompts.ai_magic import AiMagicPrompts
from jupyter_rewind.server.prompts.notebook_intelligence import NotebookIntelligencePrompts
from jupyter_rewind.server.prompts.persona_messages import PersonaMessages


def install_prompt_recorders(
    host: EngineHost, registry: KernelRegistry, cells: CellMonitor
) -> None:
    """Record the prompts of `%%ai`, `api/ai/message` and Notebook Intelligence.

    Call this on the server's event loop, after the other extensions have loaded.
    """
    magics = AiMagicPrompts(host)
    registry.on_prompt_report = magics.answer_report
    intercept_direct_messages(PersonaMessages(host, cells, magics.is_prompting).record_turn)
    recorder = NotebookIntelligencePrompts(host, cells)
    intercept_chat_requests(recorder.record_turn, host.report_failure)
