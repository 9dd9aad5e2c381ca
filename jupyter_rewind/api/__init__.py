"""Request, result and error types: the REST schema."""
