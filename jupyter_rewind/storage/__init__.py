"""Content-addressed chunks, hash trees, record tables and locks. Independent of Jupyter."""
