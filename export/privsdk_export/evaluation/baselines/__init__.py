"""Features that studies upload today, and the protections that PPA-Pruning was compared with."""
