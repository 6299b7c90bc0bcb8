"""What the model can do, one tool to a file."""
