"""What the server announces. It stands apart from the handlers, which take a while to import."""

from lsprotocol import types

SCHEME = "keel"
_COMMANDS = """
retry withdraw
prompt cancel compact pin newSession showContext showTranscript showOutput trust action keep
revert undo redo prompts changes showChanges showBefore approvals removeApproval unasked chat
detail open complete history choices choose providers setKey commands runCommand clearFindings
jobs stopJob answer showQuestion showMemory sessions searchSessions openSession renameSession
forkSession deleteSession exportSession moveSession relinkSessions
"""


def capabilities(encoding: str) -> types.ServerCapabilities:
    return types.ServerCapabilities(
        position_encoding=encoding,
        text_document_sync=types.TextDocumentSyncOptions(
            open_close=True, change=types.TextDocumentSyncKind.Incremental, save=True
        ),
        hover_provider=True,
        code_action_provider=True,
        code_lens_provider=types.CodeLensOptions(),
        document_link_provider=types.DocumentLinkOptions(),
        execute_command_provider=types.ExecuteCommandOptions(
            [f"keel.{name}" for name in _COMMANDS.split()]
        ),
        workspace=types.WorkspaceOptions(
            types.WorkspaceFoldersServerCapabilities(supported=True, change_notifications=True),
            text_document_content=types.TextDocumentContentOptions([SCHEME]),
        ),
    )
