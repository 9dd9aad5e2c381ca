"""The operations that move a thread between machines."""
