"""What the experiments measure with: attackers, metrics, intervals, baselines and reports."""
