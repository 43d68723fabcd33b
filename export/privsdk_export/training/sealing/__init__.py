"""Sealing: narrow a pruned extractor to a few coarse values, and clean what passes through them."""
