import signal

import hypothesis

# A shell starts a background job with SIGINT ignored. The commands that the
# tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    'seeded', derandomize=True, database=None, deadline=None, max_examples=300
)
hypothesis.settings.load_profile('seeded')
