"""Studies of a model's vectors, which the server scores."""
