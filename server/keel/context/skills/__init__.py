"""Skills: where they lie, how they are read, and how the model is told of them."""
