import runpy

import pytest
import torch


@pytest.fixture(scope="session")
def write_encoder(recipes):
    return runpy.run_path(str(recipes / "dacs" / "make_tiny_encoder.py"))["write_encoder"]


@pytest.fixture(scope="session")
def tiny_encoder(write_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-encoder")
    write_encoder(folder)
    return folder


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Tiny tensors gain nothing from threads, which spin when the machine is busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
