"""From raw scores to decisions: probabilities to automate on, and how many labels to give."""
