"""Recording and rewriting snapshots."""
