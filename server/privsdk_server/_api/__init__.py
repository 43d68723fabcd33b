"""What devices call: the routes of docs/reference/protocol.md."""
