"""Ways to look at a model: preview sheets, a summary and the training report."""
