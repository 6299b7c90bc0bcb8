"""What the tools that change files share."""
