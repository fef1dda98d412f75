"""The plain records that go into a model and come out of it."""
