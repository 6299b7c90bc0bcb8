"""What the tools that search share."""
