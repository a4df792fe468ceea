"""Ways to judge a model: scores, preview sheets, a summary and the training report."""
