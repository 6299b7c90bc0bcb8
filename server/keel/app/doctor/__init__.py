"""The checks of `keel doctor`. None changes anything, and only the provider is asked."""
