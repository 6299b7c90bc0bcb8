"""Where sessions and long outputs are kept."""
