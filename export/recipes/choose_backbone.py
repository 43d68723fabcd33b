"""Compare backbones by a linear probe on clinical speakers who have no matched row.

Usage: python export/recipes/choose_backbone.py DATA_FOLDER BACKBONE_ID_OR_FOLDER...

It prints two out-of-fold AUCs for each ridge penalty, with age and sex balanced: of the recordings as they
are, and of the same through a random microphone, room, noise and codec, which the probe has not learned from.
The name `teacher` stands for that of backbone-2.toml. The controls are duration and the quietest moments.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from choosing import probe_auc, unmatched_clips

from privsdk_export.data.augment import rerecord
from privsdk_export.evaluation.baselines.pauses import quietest_spectrum
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.backbone import read_backbone_recipe
from privsdk_export.settings.backbone_card import find_backbone
from privsdk_export.training.backbone.folder import load_backbone
from privsdk_export.training.backbone.teacher import convolution_means, load_teacher
from privsdk_export.training.utterances import window_features

Describe = Callable[[np.ndarray], np.ndarray]


def mean_over_speech(name: str) -> Describe:
    network: Callable[[torch.Tensor], torch.Tensor]
    if name == "teacher":
        teacher = read_backbone_recipe(Path(__file__).with_name("backbone-2.toml")).teacher
        network = partial(convolution_means, load_teacher(teacher))
    else:
        backbone = load_backbone(find_backbone(Path(name)))
        network = torch.nn.Sequential(FRONT_ENDS[backbone.architecture.front_end](), backbone)
    return lambda samples: window_features(samples, network).mean(dim=0).numpy()


@torch.no_grad()
def probe(data: Path, described: dict[str, Describe]) -> None:
    for corpora in (("svd", "svd-more"), ("voiced",)):
        clips, random = unmatched_clips(data, corpora), np.random.default_rng(0)
        recorded = [clip.recording.read() for clip in clips]
        hearings = recorded, [rerecord(samples, [], random) for samples in recorded]
        for name, describe in described.items():
            rows = np.array([[describe(samples) for samples in hearing] for hearing in hearings])
            print(f"{corpora[0]}, {len(clips)} recordings, {name}:", probe_auc(clips, rows), flush=True)


if __name__ == "__main__":
    controls = {"duration": lambda samples: np.log([len(samples)]), "quietest moments": quietest_spectrum}
    probe(Path(sys.argv[1]), controls | {name: mean_over_speech(name) for name in sys.argv[2:]})
