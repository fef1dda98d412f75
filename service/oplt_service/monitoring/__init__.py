"""What the service tells of itself: live quality, drift, metrics and logs."""
