"""One module for each group of routes, with the shapes of its own requests and replies."""
