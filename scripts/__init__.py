"""Tools for working on Keel. They are not part of the installed package."""
