"""From what a user types to the prompt that is stored."""
