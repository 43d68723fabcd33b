"""Write a tiny CTC model with random weights, for `small.toml` and the tests. It downloads nothing.

Usage: python export/recipes/dacs/make_tiny_encoder.py FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"AEIOU"]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
CONVOLUTIONS = {
    "conv_dim": (16, 16),
    "conv_kernel": (160, 8),
    "conv_stride": (80, 8),
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
}


def write_encoder(folder: Path, family: str = "wav2vec2", **changes: Any) -> None:
    torch.manual_seed(0)
    takes_spectra = family == "wav2vec2-bert"
    settings = SIZES | ({} if takes_spectra else CONVOLUTIONS) | changes
    config = transformers.AutoConfig.for_model(family, vocab_size=len(TOKENS), pad_token_id=0, **settings)
    transformers.AutoModelForCTC.from_config(config).save_pretrained(folder)
    extractor = "SeamlessM4TFeatureExtractor" if takes_spectra else "Wav2Vec2FeatureExtractor"
    getattr(transformers, extractor)().save_pretrained(folder)
    vocabulary = folder / "vocab.json"
    vocabulary.write_text(json.dumps({token: index for index, token in enumerate(TOKENS)}), encoding="utf-8")
    transformers.Wav2Vec2CTCTokenizer(str(vocabulary)).save_pretrained(folder)


if __name__ == "__main__":
    write_encoder(Path(sys.argv[1]))
