"""The operations that query the content of past turns."""
