"""Per-species generalised linear models, and all that rests on them."""
