import time

import numpy as np

from ...sounds import HELLO

SPEECH = (HELLO * 32767).astype("<i2")


def repeated(seconds):
    return np.resize(SPEECH, round(seconds * 16_000))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
