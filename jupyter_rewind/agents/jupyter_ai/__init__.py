"""Chats and memory adapters of Jupyter AI."""
