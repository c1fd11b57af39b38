"""Workflows as async code."""
