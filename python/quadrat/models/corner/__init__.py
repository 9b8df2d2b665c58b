"""The fourth corner: traits by environment."""
