"""The sites' covariates and the species' traits, joined to the survey, and its subsets."""
