"""The checks of `keel doctor`. They change nothing, and contact only the model's provider."""
