"""From text, numbers and matrices to the hashed, weighted features that a tree reads."""
