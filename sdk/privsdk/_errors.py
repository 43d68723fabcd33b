"""The one exception that users are meant to see."""


class PrivsdkError(Exception):
    """A bad input. The message is one line that names the file, the cause and the way out."""
