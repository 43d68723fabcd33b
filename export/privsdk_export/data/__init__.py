"""The lab's one manifest, split, loader and cache, and the ways in which it degrades audio."""
