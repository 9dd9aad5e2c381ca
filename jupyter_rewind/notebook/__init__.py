"""Notebook outlines, cell identity and composition."""
