"""Random ids, and tokens of which only a hash is kept."""

import hashlib
import re
import secrets


def new_id() -> str:
    return secrets.token_hex(16)


def is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None


def new_token() -> str:
    return secrets.token_urlsafe(32)


def digest(text: str) -> str:
    """A token has 256 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
