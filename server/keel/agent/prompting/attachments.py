"""Builds a prompt's attachments: the selection, surrounding code, images and the git diff."""

import asyncio
from pathlib import Path

from keel.agent.prompting.mentions import MAX_MEDIA_BYTES, attach_lines, attachment_byte_limit
from keel.agent.prompting.submission import EditorFocus, PastedImage, Submission
from keel.agent.session_state import SessionState
from keel.conversation.errors import KeelError, ToolError
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment, Media
from keel.conversation.requests import ApprovalRequest, Prompter, confirm, yes_or_no
from keel.conversation.text import truncate_middle
from keel.permissions.guard import PermissionGuard
from keel.permissions.sensitive_files import is_secret_file
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.media import media_type, prepare_media
from keel.workspace.diffs import split_keeping_ends
from keel.workspace.encoding import text_digest
from keel.workspace.folders import display_path
from keel.workspace.git import GitError, run_git, safe_git_options

_prompt = PromptFile("attachments")

MAX_IMAGES = 20
_MAX_DIFF_FILES = 200
_MAX_NAME_LIST_BYTES = 2000
_DIFF_ARGUMENTS = (
    *("-c", "core.quotePath=false", "--literal-pathspecs", "diff", "--relative", "--no-renames"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"),
    "--ignore-submodules=dirty",
)
_action_prompt = PromptFile("actions")

_WHOLE_FILE_LINES = 300
_SURROUNDING_LINES = 80
_HEAD_LINES = 40
"""An inline edit also gets the head of a long file, since it may have to add imports there."""
MAX_SELECTION_CHARS = 200_000


async def focus_attachments(
    focus: EditorFocus, home: Path, ask: Prompter, session: str
) -> tuple[Attachment, ...]:
    """Attach the selection and its diagnostics, or else only the file's name."""
    real_path, selection = focus.path.resolve(), focus.selection
    name = display_path(real_path, home)
    if selection and len(selection.text) > MAX_SELECTION_CHARS:
        raise KeelError(
            f"The selection is over {MAX_SELECTION_CHARS:,} characters. "
            "Select less, or name the file and let the agent read it."
        )
    is_secret = is_secret_file(focus.path) or is_secret_file(real_path)
    has_text = selection or focus.diagnostics
    if not has_text or (is_secret and not await _confirm_secret(ask, session, name)):
        return (Attachment(name, _prompt("file", path=name)),)
    attachments = []
    if selection:
        first = selection.first_line
        last = selection.last_line
        text = selection.text.rstrip("\r\n")
        content = _prompt(
            "selection", path=name, first=first, last=last, text=text, fence=fence_for(text)
        )
        label, path = f"{name}:{first}-{last}", str(real_path)
        attachments.append(Attachment(label, content, path))
    if focus.diagnostics:
        lines = "\n".join(f"{item.line}: {item.message}" for item in focus.diagnostics)
        content = _prompt("diagnostics", path=name, diagnostics=lines)
        attachments.append(Attachment(f"diagnostics of {name}", content))
    return tuple(attachments)


async def _confirm_secret(ask: Prompter, session: str, name: str) -> bool:
    title = "Send text from a file that may hold secrets?"
    options = yes_or_no("Send", "Leave it out")
    request = ApprovalRequest(session=session, title=title, detail=name, options=options)
    return await confirm(ask, request)


async def inline_attachments(
    session: SessionState, submission: Submission, guard: PermissionGuard, model: Model
) -> tuple[Attachment | Media, ...]:
    """Attach the code around an inline edit, so that one model call is enough."""
    if not (submission.inline and submission.focus):
        return ()
    scope = session.request_builder.scope(session.log.branch)
    # For a secret file, the user was only asked about sending the selection.
    ranges = (
        []
        if guard.is_hidden(submission.focus.path)
        else _missing_line_ranges(session, submission.focus)
    )
    lines = await attach_lines(submission.focus.path, ranges, scope, guard, model)
    instructions = _action_prompt("inline")
    if submission.comment:
        instructions += " " + _action_prompt("leave-comment")
    return (*lines, Attachment("inline edit", instructions))


def _missing_line_ranges(session: SessionState, focus: EditorFocus) -> list[tuple[int, int]]:
    """Return the first and last line of each range that the model needs and has not seen."""
    try:
        text = session.workspace.files.load(focus.path).text or ""
    except (ToolError, OSError, UnicodeError):
        return []  # The model gets the error when it reads the file itself.
    count, selection = len(split_keeping_ends(text)), focus.selection
    seen = session.request_builder.context_state(session.log.branch).files
    has_seen_all = seen.has_seen_all(focus.path.resolve(), text_digest(text))
    if not text or (has_seen_all and (count <= _WHOLE_FILE_LINES or not selection)):
        return []
    if count <= _WHOLE_FILE_LINES or not selection:
        return [(1, min(count, _WHOLE_FILE_LINES))]
    first = selection.first_line - _SURROUNDING_LINES
    last = min(selection.last_line + _SURROUNDING_LINES, count)
    return [(1, _HEAD_LINES), (first, last)] if first > _HEAD_LINES + 1 else [(1, last)]


async def prepare_images(images: tuple[PastedImage, ...], model: Model) -> list[Media]:
    if len(images) > MAX_IMAGES:
        raise KeelError(f"A prompt takes {MAX_IMAGES} images. Remove some.")
    prepared = []
    for image in images:
        name = image.name
        if not (mime := media_type(image.data)):
            raise KeelError(f"{name} is not a PNG, JPEG, GIF or WebP image. Remove it.")
        try:
            prepared.append(
                await asyncio.to_thread(prepare_media, Media(name, mime, image.data), model)
            )
        except ToolError as error:
            raise KeelError(f"The prompt was not sent. {error}") from None
    if sum(len(media.data) for media in prepared) > MAX_MEDIA_BYTES:
        raise KeelError(f"A prompt takes {MAX_MEDIA_BYTES // 2**20} MB of images. Remove some.")
    return prepared


async def attach_git_diff(
    session: SessionState, guard: PermissionGuard, model: Model
) -> tuple[Attachment, ...]:
    """Attach the uncommitted changes, except hidden files and those that do not fit."""
    home = session.project.folder

    async def git_paths(*arguments: str) -> list[str]:
        return (await run_git(home, *arguments, "-z")).split("\0")[:-1]

    try:
        has_commit = await run_git(home, "rev-list", "--max-count=1", "--ignore-missing", "HEAD")
        safe_options = await safe_git_options(home)
        diff = (*safe_options, *_DIFF_ARGUMENTS, "HEAD" if has_commit else "--cached")
        names = await git_paths(*diff, "--name-only")
        changed = [name for name in names if not guard.is_hidden(home / name)]
        others = await git_paths(*safe_options, "ls-files", "-o", "--exclude-standard")
        untracked = [name for name in others if not guard.is_hidden(home / name)]
        diffs, omitted, remaining = [], changed[_MAX_DIFF_FILES:], attachment_byte_limit(model)
        for name in changed[:_MAX_DIFF_FILES]:
            # If the path was or is a folder, its diff would include every file in it.
            is_folder = any(other.startswith(f"{name}/") for other in names)
            if is_folder or len(text := await run_git(home, *diff, "--", name)) > remaining:
                omitted.append(name)
            else:
                diffs.append(text)
                remaining -= len(text)
    except GitError as error:
        reason = str(error).partition("\n")[0]
        raise KeelError(f"There is no git diff to attach in {home}: {reason}") from None
    text = "".join(diffs).rstrip()
    sections = [_prompt("git-diff", diff=text, fence=fence_for(text))] if text else []
    if omitted:
        sections.append(_prompt("left-out", names=_format_names(omitted)))
        session.notify(f"The git diff only names {_format_names(omitted)}.")
    if untracked:
        sections.append(_prompt("untracked", names=_format_names(untracked)))
    if not sections:
        session.notify("There are no uncommitted changes to attach.")
        return ()
    return (Attachment("git diff", "\n".join(sections)),)


def _format_names(names: list[str]) -> str:
    return truncate_middle(", ".join(names), _MAX_NAME_LIST_BYTES, " … ")
