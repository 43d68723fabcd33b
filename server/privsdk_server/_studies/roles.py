"""What each role may do in a study, and what a site or blinding hides."""

from dataclasses import dataclass
from typing import Literal, get_args

from privsdk_server._store.trail import Actor

Role = Literal["owner", "coordinator", "analyst"]
Permission = Literal["view", "enrol", "call", "export", "manage", "delete"]
ROLES: dict[str, tuple[Permission, ...]] = {
    "owner": get_args(Permission),
    "coordinator": ("view", "enrol", "call"),
    "analyst": ("view", "export"),
}


@dataclass(frozen=True)
class Access:
    """One researcher's, to one study."""

    name: str
    role: str
    site: str | None = None
    blinded: bool = False
    """Hides the arms, and what can tell them: the covariates, and the notes of those who know the arms."""

    @property
    def actor(self) -> Actor:
        return Actor(self.name, "page")

    def may(self, permission: str) -> bool:
        return permission in ROLES.get(self.role, ())

    def covers(self, site: str | None) -> bool:
        """Someone who is limited to a site does not see those who have none."""
        return self.site is None or (site is not None and spelling(site) == spelling(self.site))

    def __str__(self) -> str:
        return self.role + (f" at {self.site}" if self.site else "") + (", blinded" if self.blinded else "")


FULL = Access("", "owner")
"""That of the operator's commands, and of the server itself."""


def spelling(site: str) -> str:
    """`North.` joins a site named `north`."""
    return site.casefold().removesuffix(".")
