"""A pretrained Hugging Face CTC recogniser, by name or folder."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from privsdk._core import SAMPLE_RATE, PrivsdkError
from privsdk_export.data.transcripts import normalise

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Torch keeps a thousand compiled kernels with their buffers, and each new length of recording adds some.
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")

_SILENCE_SAMPLES = SAMPLE_RATE // 10


def load_recogniser(name: str) -> tuple[Any, Any, Any]:
    """Return the model, its feature extractor and its tokenizer."""
    import huggingface_hub
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    huggingface_hub.logging.set_verbosity_error()
    torch.manual_seed(0)
    # The hub, the configuration and each format of weights raise exceptions of their own.
    try:
        model = transformers.AutoModelForCTC.from_pretrained(name, trust_remote_code=False).float()
        features = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:160].rstrip(". ")
        raise PrivsdkError(
            f"{name}: cannot be fetched or is not a CTC model ({cause}); "
            "check the name and the network, or give a folder that holds the model"
        ) from error
    if features.sampling_rate != SAMPLE_RATE:
        raise PrivsdkError(f"{name}: takes {features.sampling_rate} Hz; choose a model for {SAMPLE_RATE} Hz")
    return model, features, tokenizer


@torch.no_grad()
def listen(name: str, recordings: Iterable[np.ndarray]) -> list[str]:
    """Return the words that the recogniser hears in each recording."""
    model, features, tokenizer = load_recogniser(name)
    heard = []
    for samples in recordings:
        inputs = features(np.pad(samples, _SILENCE_SAMPLES), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        heard.append(normalise(tokenizer.decode(model(**inputs).logits[0].argmax(dim=1).tolist())))
    return heard
