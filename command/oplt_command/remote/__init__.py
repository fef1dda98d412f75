"""The commands that reach a running service, each through its client."""
