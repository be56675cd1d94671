from hypothesis import settings

SLOWEST = ("tests/lab/", "tests/fleet/")
OF_THE_CONTROLLER = ("tests/fleet/", "tests/cli/")
LONG = (
    "tests/fleet/moves/test_every_step_fails.py",
    "tests/fleet/moves/test_machine_faults.py",
    "tests/fleet/test_crashes.py",
    "tests/fleet/test_upgrading.py",
    "tests/fleet/work/test_controller_killed.py",
    "tests/fleet/work/test_month.py",
)

# Seeded, and without deadlines: a busy machine must not fail a test.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(OF_THE_CONTROLLER) and not item.nodeid.startswith(LONG):
            item.add_marker("brief")
    # The slowest folders go first, so that no worker starts a long file as the others finish.
    items.sort(key=lambda item: [not item.nodeid.startswith(each) for each in SLOWEST])
