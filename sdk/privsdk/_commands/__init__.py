"""The runtime's own subcommands."""
