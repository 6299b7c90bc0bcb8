"""Records the changes that the agent makes to files, for review and undo."""
