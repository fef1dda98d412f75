"""What the service reports about itself: live quality, drift, metrics and logs."""
