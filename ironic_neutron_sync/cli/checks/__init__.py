"""The rows of ``check``."""
