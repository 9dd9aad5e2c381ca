"""The commands of the CLI, the magic and the chat: their grammar, help and text output.

`declaration.py` defines `Command`. `registry.py` lists the declarations of each area.
"""
