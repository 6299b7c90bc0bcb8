"""Commands that open a page or a file in the editor, or answer a question from a page."""

from pathlib import PureWindowsPath

from keel import api
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection
from keel.lsp.uris import file_name, path_of


@command("keel.showContext")
async def show_context(conn: Connection, params: m.ShowContextParams) -> m.UriResult:
    if id := params.session or conn.keel.sessions.shown_id:
        await conn.keel.sessions.get(id)
    if params.step is not None:  # A step that was never taken is refused, and opens nothing.
        await conn.keel.inspector.report(id, step=params.step)
    conn.keel.pages.context_file = conn.places.file(params.uri)
    return await conn.pages.show(api.ContextPage(id, params.step, as_json=params.request))


@command("keel.showTranscript")
async def show_transcript(conn: Connection, params: m.SessionOrFileParams) -> m.UriResult:
    return await conn.pages.show(api.TranscriptPage(await _session_id(conn, params)))


@command("keel.showOutput")
async def show_output(conn: Connection, params: m.ShowOutputParams) -> m.UriResult:
    return await conn.pages.show(
        await conn.keel.pages.output_page(await _session_id(conn, params), params.name)
    )


@command("keel.showQuestion", positional=("question",))
async def show_question(conn: Connection, params: m.ShowQuestionParams) -> m.UriResult:
    if (number := params.question or next(iter(conn.questions.posted), None)) is None:
        raise api.KeelError("Keel is not waiting for an answer.")
    conn.keel.pages.questions[number] = conn.questions.request_numbered(number)
    return await conn.pages.show(api.QuestionPage(number))


@command("keel.answer", positional=("question", "choice", "note"))
async def answer(conn: Connection, params: m.AnswerParams) -> None:
    conn.questions.answer(params.question, params.choice, params.note)


@command("keel.open")
async def open_place(conn: Connection, params: m.OpenParams) -> m.UriResult:
    if page := conn.pages.page(params.place):
        return await conn.pages.show(page)
    name, line = api.split_place(params.place)
    as_on_windows = PureWindowsPath(file_name(name, windows=True) or name)
    if api.is_on_another_host(as_on_windows, conn.keel.workspace.folders):
        raise api.KeelError(f"There is no file {name} on this machine.")
    path = path_of(name) if name.startswith("file:") else await conn.keel.chat.find_file(name)
    if not (path and conn.keel.workspace.files.exists(path)):
        raise api.KeelError(f"There is no file {name}.")
    uri = conn.documents.uri_of(path.resolve())
    await conn.client.show_document(uri, take_focus=True, line=line)
    return m.UriResult(uri)


async def _session_id(conn: Connection, params: m.SessionParams) -> str:
    sessions = conn.keel.sessions
    return (await sessions.first_of(params.session, sessions.last_prompted_id)).id
