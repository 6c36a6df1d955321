"""Keeping a node off until its Hold is decided."""
