"""What the model is told about its surroundings, and how it hears of changes."""
