"""Model formulas: their syntax, and the design matrices that they describe."""
