"""What the estimator does to a model: learn, rank, edit and inspect."""
