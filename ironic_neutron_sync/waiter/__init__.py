"""Many waits, served by one thread with batched reads."""

import warnings

# This package is the first to import the SDK. Some releases of osprofiler then
# import eventlet, whose notice would head the output of every command.
warnings.filterwarnings(
    'ignore', r'\s*Eventlet is deprecated', module='oslo_concurrency'
)
