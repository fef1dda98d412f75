"""The feature stage: from text, numbers and matrices to hashed, weighted vectors."""
