import subprocess
import sys
from pathlib import Path

import pytest
import torch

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
