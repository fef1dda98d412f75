"""What users call. An estimator checks its arguments, and a model does the work."""
