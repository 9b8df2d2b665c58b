"""Figures, in one style. Importing this package imports matplotlib, so results do it only when asked to plot."""
