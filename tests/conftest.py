import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

_CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def real_data():
    """The directory of real logs and ratings, which is beside the checkout and no part of it."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        skip_outside_ci("the real data are not in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def find_program():
    """Returns the path of a program, by name."""
    return lambda name: shutil.which(name) or skip_outside_ci(f"{name} is not on PATH")


@pytest.fixture(scope="module")
def browser(find_program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=_CHROMIUM_FLAGS.split())
