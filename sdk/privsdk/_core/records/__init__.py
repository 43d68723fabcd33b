"""What a device and its study's server agree on: the link, the record and its levels."""
