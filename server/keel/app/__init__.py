"""Application logic that every front end shares. Front ends reach it through `keel.api`."""
