"""The picker that `%rewind` shows: its models, and their ipywidgets views."""
