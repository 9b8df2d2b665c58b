"""Formats that have a specification, which is followed in place of any guess."""
