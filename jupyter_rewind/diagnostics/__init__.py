"""Typed messages, with one catalog of templates for each area."""
