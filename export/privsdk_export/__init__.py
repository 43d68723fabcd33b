"""The lab: training, pruning, sealing, export and audit. Its interface is the `privsdk` command."""

__all__: list[str] = []
