"""Stored records, attribution of edits, and retention."""
