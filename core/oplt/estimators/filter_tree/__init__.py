"""The condensed filter tree as an estimator of its own, for few labels and any cost."""
