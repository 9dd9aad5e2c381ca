"""Recording turns, whether a prompt announces them or not."""
