"""The demo: ``script`` acts, ``story`` judges and ``page`` tells."""
