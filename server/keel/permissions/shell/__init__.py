"""Works out what a shell command would run, read and write, without running it."""
