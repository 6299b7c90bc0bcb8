"""What a shell command would run, read and write, told without running it."""
