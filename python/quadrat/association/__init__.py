"""Which species go together: one table of pairs, and the methods that fill it."""
