"""The checks of `jupyter rewind doctor`. None of them opens an engine, which would write."""
