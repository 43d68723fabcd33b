"""The manifest is the runtime's."""

from privsdk._core import Recording, read_manifest

__all__ = ["Recording", "read_manifest"]
