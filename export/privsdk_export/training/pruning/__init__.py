"""PPA-Pruning: remove the nodes that the adversaries rely on most."""
