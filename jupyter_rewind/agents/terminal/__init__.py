"""Terminal agents, which report their prompts through hooks and store their own sessions."""

from importlib import import_module

lazy from jupyter_rewind.agents.terminal.agent import TerminalAgent


def get_agent(name: str) -> TerminalAgent:
    """Import one agent's adapter. A hook with no server pays for each import on each prompt."""
    agent: TerminalAgent = import_module(f"{__name__}.{name}").AGENT
    return agent
