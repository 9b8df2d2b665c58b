"""What each term does to each species: contrasts that are pooled across species, and means on the data's scale."""
