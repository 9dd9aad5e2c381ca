"""Scanning, watching and writing the workspace's files."""
