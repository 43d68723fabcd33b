import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

# As privsdk_export.jobs.cluster does, which here may come after a test's own `import ray`.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

RECIPES = Path(__file__).parents[2] / "export" / "recipes"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def recipes():
    return RECIPES


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small-data")
    subprocess.run([sys.executable, RECIPES / "make_small_corpus.py", folder], check=True)
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(1)
