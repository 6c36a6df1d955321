import signal

import hypothesis

# A shell starts a background job with SIGINT ignored. The commands that the
# tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    'seeded', derandomize=True, database=None, deadline=None, max_examples=300
)
hypothesis.settings.load_profile('seeded')


def pytest_addoption(parser):
    parser.addoption(
        '--short', action='store_true', help='leave out the tests marked long'
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption('short'):
        long = [item for item in items if item.get_closest_marker('long')]
        config.hook.pytest_deselected(items=long)
        items[:] = [item for item in items if item not in long]
