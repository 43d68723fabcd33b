"""The lab's subcommands: arguments in, lines out."""
