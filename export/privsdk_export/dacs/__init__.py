"""DACS (Hsu, Chen and Lee): speech recognition that keeps the words and hides a medical condition.

`card`, `device`, `server` and `embeddings_file` need only the runtime's packages.
"""
