"""What events do to a state. Nothing here reads the log, the store or the configuration."""
