"""Whether a model's assumptions hold."""
