"""Finds what Keel has written to its data folder."""

from keel.locations import data_folder


def files_without_secrets():
    """Returns all of Keel's files, except the exact copies of the workspace's that undo needs."""
    copies = {data_folder() / "contents", data_folder() / "snapshots"}
    files = (path for path in data_folder().rglob("*") if path.is_file())
    return [path for path in files if copies.isdisjoint(path.parents)]
