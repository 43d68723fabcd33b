"""The backbone: an extractor that learns about voices before it sees a label."""
