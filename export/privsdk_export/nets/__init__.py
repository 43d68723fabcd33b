"""The networks: front ends, the extractor and its heads."""
