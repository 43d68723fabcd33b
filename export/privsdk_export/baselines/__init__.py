"""Features that studies upload today, to stand beside a model in an audit."""
