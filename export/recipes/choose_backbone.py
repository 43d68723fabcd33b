"""Compare backbones by a linear probe on clinical speakers who have no matched row.

Usage: python export/recipes/choose_backbone.py DATA_FOLDER BACKBONE_ID_OR_FOLDER...

It prints the out-of-fold AUC for each ridge penalty, with age and sex balanced. The controls are the same
network untrained, and the mean of its front end.
"""

import sys
from pathlib import Path

import torch
from choosing import probe_auc, unmatched_clips

from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.backbone_card import find_backbone
from privsdk_export.training.backbone.folder import load_backbone
from privsdk_export.training.utterances import window_features


@torch.no_grad()
def probe(name: str, data: Path) -> None:
    torch.manual_seed(0)
    backbone = load_backbone(find_backbone(Path(name)))
    untrained, front_end = (
        Extractor(backbone.architecture).eval(),
        FRONT_ENDS[backbone.architecture.front_end](),
    )
    untrained.feature_mean, untrained.feature_scale = backbone.feature_mean, backbone.feature_scale
    for corpora in (("svd", "svd-more"), ("voiced",)):
        clips = unmatched_clips(data, corpora)
        features = [window_features(clip.recording.read(), front_end) for clip in clips]
        for title, layers in ((name, backbone), ("untrained", untrained), ("front end", lambda x: x.mean(3))):
            outputs = torch.cat([layers(block).flatten(1) for block in torch.cat(features).split(256)])
            means = torch.stack([own.mean(dim=0) for own in outputs.split(list(map(len, features)))])
            print(f"{corpora[0]}, {len(clips)} recordings, {title}:", probe_auc(clips, means.numpy()))


if __name__ == "__main__":
    for given in sys.argv[2:]:
        probe(given, Path(sys.argv[1]))
