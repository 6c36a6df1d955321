"""All that depends on Ironic's internals."""
