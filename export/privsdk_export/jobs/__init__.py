"""Running work: on Ray, and with its progress shown."""
