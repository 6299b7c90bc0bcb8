"""What a chat can add to a prompt besides text: images, and the uncommitted changes."""

import asyncio

from keel.agent.prompting.mentions import MAX_MEDIA_BYTES, attachment_byte_limit
from keel.agent.prompting.submission import PastedImage
from keel.agent.session_state import SessionState
from keel.conversation.errors import KeelError, ToolError
from keel.conversation.events import Notice
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment, Media
from keel.conversation.text import sanitize_unicode, truncate_middle
from keel.permissions.guard import PermissionGuard
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.media import media_type, prepare_media
from keel.workspace.git import GitError, run_git, safe_git_options

_prompt = PromptFile("attachments")

MOST_IMAGES = 20
_MOST_FILES, _LONGEST_LIST = 200, 2000
_DIFF = (
    *("-c", "core.quotePath=false", "--literal-pathspecs", "diff", "--relative", "--no-renames"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"),
    "--ignore-submodules=dirty",
)


async def prepare_images(images: tuple[PastedImage, ...], model: Model) -> list[Media]:
    if len(images) > MOST_IMAGES:
        raise KeelError(f"A prompt takes {MOST_IMAGES} images. Remove some.")
    found = []
    for image in images:
        name = sanitize_unicode(image.name)
        if not (mime := media_type(image.data)):
            raise KeelError(f"{name} is not a PNG, JPEG, GIF or WebP image. Remove it.")
        try:
            found.append(
                await asyncio.to_thread(prepare_media, Media(name, mime, image.data), model)
            )
        except ToolError as error:
            raise KeelError(f"The prompt was not sent. {error}") from None
    if sum(len(each.data) for each in found) > MAX_MEDIA_BYTES:
        raise KeelError(f"A prompt takes {MAX_MEDIA_BYTES // 2**20} MB of images. Remove some.")
    return found


async def attach_git_diff(
    session: SessionState, guard: PermissionGuard, model: Model
) -> tuple[Attachment, ...]:
    """Files that a search would hide are left out, and so are those that do not fit."""
    home = session.project.folder

    async def listed(*arguments: str) -> list[str]:
        return (await run_git(home, *arguments, "-z")).split("\0")[:-1]

    try:
        has_commit = await run_git(home, "rev-list", "--max-count=1", "--ignore-missing", "HEAD")
        unattended = await safe_git_options(home)
        diff = (*unattended, *_DIFF, "HEAD" if has_commit else "--cached")
        names = await listed(*diff, "--name-only")
        changed = [name for name in names if not guard.is_hidden(home / name)]
        others = await listed(*unattended, "ls-files", "-o", "--exclude-standard")
        untracked = [name for name in others if not guard.is_hidden(home / name)]
        shown, left_out, room = [], changed[_MOST_FILES:], attachment_byte_limit(model)
        for name in changed[:_MOST_FILES]:
            # The name of a file that was or is a folder would bring all that is in it.
            is_folder = any(other.startswith(f"{name}/") for other in names)
            if is_folder or len(text := await run_git(home, *diff, "--", name)) > room:
                left_out.append(name)
            else:
                shown.append(text)
                room -= len(text)
    except GitError as error:
        reason = str(error).partition("\n")[0]
        raise KeelError(f"There is no git diff to attach in {home}: {reason}") from None
    text = "".join(shown).rstrip()
    said = [_prompt("git-diff", diff=text, fence=fence_for(text))] if text else []
    said += [_prompt("left-out", names=_joined(left_out))] if left_out else []
    said += [_prompt("untracked", names=_joined(untracked))] if untracked else []
    if left_out:
        session.emit(Notice(session.id, f"The git diff only names {_joined(left_out)}."))
    if not said:
        session.emit(Notice(session.id, "There are no uncommitted changes to attach."))
    return (Attachment("git diff", "\n".join(said)),) if said else ()


def _joined(names: list[str]) -> str:
    return truncate_middle(", ".join(names), _LONGEST_LIST, " … ")
