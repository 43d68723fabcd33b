import gc
import os
import shutil

import pytest


def pytest_collection_finish():
    """Or each full collection of garbage would walk through all that the tests have imported."""
    gc.freeze()


@pytest.fixture(scope="session")
def require():
    """Skip a test that lacks a program, or whose condition is false. In CI it fails instead."""

    def check(needed, what=None):
        if shutil.which(needed) if isinstance(needed, str) and what is None else needed:
            return
        stop = pytest.fail if os.environ.get("PRIVSDK_REQUIRE_ALL") == "1" else pytest.skip
        stop(f"needs {what or needed}")

    return check
