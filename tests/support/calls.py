"""Short ways to script the file tools."""

from tests.support.model import Call


def read(path="a", **more):
    return Call("read", filePath=path, **more)


def edit(old, new, path="a", **more):
    return Call("edit", filePath=path, oldString=old, newString=new, **more)


def overwrite(content, path="a"):
    return Call("write", filePath=path, content=content)


def patch(*lines):
    return Call("apply_patch", patchText="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))
