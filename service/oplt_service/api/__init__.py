"""The HTTP front: it checks a request, logs it as an event or asks a model, and replies."""
