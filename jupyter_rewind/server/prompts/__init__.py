"""Prompts that do not come through a Jupyter AI chat."""
