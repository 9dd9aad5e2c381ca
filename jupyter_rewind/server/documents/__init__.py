"""Open documents and the browser tabs that show them."""
