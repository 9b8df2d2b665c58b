"""The summary of each result, in plain sentences."""
