import logging

import pytest


@pytest.fixture(autouse=True)
def own_log_handlers():
    """Each run of the command adds a handler for that test's stderr."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield
    root.handlers[:] = handlers
    root.setLevel(level)
    logging.captureWarnings(False)
