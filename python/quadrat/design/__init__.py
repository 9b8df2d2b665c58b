"""The formula, the sampling, and what may move under a null hypothesis."""
