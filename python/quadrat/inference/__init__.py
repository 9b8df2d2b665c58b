"""The community test, and its calibration."""
