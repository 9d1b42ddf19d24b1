"""Numbers, names and tables as people read them. Nothing here computes a statistic."""
