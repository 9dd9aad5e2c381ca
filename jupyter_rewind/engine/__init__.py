"""Request dispatch, the workspace lock, and the operations on history."""
