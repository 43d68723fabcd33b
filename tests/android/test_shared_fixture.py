"""The committed features that Python and Java must both reproduce. ParityTest.java is the other half."""

from pathlib import Path

import numpy as np

from privsdk import Extractor, read_features

HERE = Path(__file__).parent


def test_python_reproduces_the_shared_fixture():
    expected = read_features(HERE / "fixtures" / "hello.paper-1.jsonl")
    features = Extractor("paper-1").extract(HERE.parents[1] / "examples" / "hello.wav")
    assert len(expected.starts) > 5
    assert features.meta.model_hash == expected.meta.model_hash
    np.testing.assert_array_equal(features.starts, expected.starts)
    np.testing.assert_allclose(features.vectors, expected.vectors, rtol=0, atol=1e-4)
