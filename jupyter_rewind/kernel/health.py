"""The query with which `doctor` checks that a kernel serves requests."""


def answer_ping() -> bool:
    """Return True."""
    return True
