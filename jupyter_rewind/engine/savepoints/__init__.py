"""Savepoints and rollbacks, which an agent requests inside its running turn."""
