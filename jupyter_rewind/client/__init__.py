"""The Python API, the CLI, the magic and its widget, and the hook."""
