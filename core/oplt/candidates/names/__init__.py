"""Labels' names as a source of candidates: a text proposes the labels that it mentions."""
