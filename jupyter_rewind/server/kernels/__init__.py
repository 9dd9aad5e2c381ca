"""The server's kernels."""
