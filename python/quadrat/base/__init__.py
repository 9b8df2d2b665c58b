"""What every part shares: errors, threads, seeds, the result type and multiplicity."""
