from hypothesis import settings

SLOWEST = ("tests/lab/", "tests/fleet/")

# Seeded, and without deadlines: a busy machine must not fail a test.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest folders go first, so that no worker starts a long file as the others finish."""
    items.sort(key=lambda item: [not item.nodeid.startswith(each) for each in SLOWEST])
