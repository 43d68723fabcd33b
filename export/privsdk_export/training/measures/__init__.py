"""Building the graphs of the named measures: their network, their usual spreads and their folder."""
