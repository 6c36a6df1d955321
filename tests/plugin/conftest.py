"""These tests import Ironic, but start no service."""

# Selects oslo.service's threading backend, as each of Ironic's commands does.
import ironic.command  # noqa: F401
