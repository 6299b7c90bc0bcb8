"""Sessions as wholes: titles, search, forks and recovery."""
