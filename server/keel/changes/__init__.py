"""The workspace's history of changes to files: how they are recorded, reviewed and reversed."""
