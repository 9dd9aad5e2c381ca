"""Jupyter AI chats as threads."""
