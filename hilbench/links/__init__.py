"""Bytes to a wire."""
