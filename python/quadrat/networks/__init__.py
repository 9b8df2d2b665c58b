"""Graphs of associations: their measures, layout, export and comparison."""
