"""The operations that take back the user's cell runs."""
