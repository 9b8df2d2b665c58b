"""The report: one self-contained page for each analysis, and an index of them."""
