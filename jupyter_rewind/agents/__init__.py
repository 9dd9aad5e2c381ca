"""Prompt sources, and the adapters that restore an agent's memory."""
