"""The config file: one class for each section, and the loader."""
