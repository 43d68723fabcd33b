"""The lab: training, pruning, sealing, export and audit. It offers `train` and `privsdk` commands."""

from privsdk_export.api import TrainedModel, train

__all__ = ["TrainedModel", "train"]
