"""Random ids, and tokens of which only a hash is kept."""

import base64
import hashlib
import hmac
import re
import secrets


def new_id() -> str:
    return secrets.token_hex(16)


def is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None


def new_token() -> str:
    return secrets.token_urlsafe(32)


def derive_token(key: str, participant: str) -> str:
    """A form that is sent twice holds the same random `key`, and so gets the same links. No key is stored."""
    return base64.urlsafe_b64encode(hmac.digest(key.encode(), participant.encode(), "sha256")).decode()[:43]


def digest(text: str) -> str:
    """A token has 256 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
