"""Receives records, stores them and scores them. Its interface is the command and the routes."""

__all__: list[str] = []
