"""What a session is made of. Plain data, no I/O."""
