"""Works out what is pending, and takes recorded changes back."""
