from tests.integration.kernel.conftest import any_harness, harness, server

__all__ = ["any_harness", "harness", "server"]
