"""Results as sentences, figures and a report. Only a result's `summary()` and `plot()` call up into it."""
