"""What Keel adds to an open file: hover, lenses, code actions and diagnostics."""
