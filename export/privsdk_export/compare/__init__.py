"""The experiments of PPA-Pruning: every criterion and baseline, on the same folds and attackers."""
