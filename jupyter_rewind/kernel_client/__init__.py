"""Variable transfer between a kernel and the store."""
