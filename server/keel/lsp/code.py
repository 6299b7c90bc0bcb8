"""Asks a plugin what the editor's other language servers know."""

from pathlib import Path

import attrs
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.lsp.client import Client
from keel.lsp.documents import Documents
from keel.lsp.extension import ERRORS_REQUEST, LOOKUP_REQUEST, Found
from keel.lsp.positions import Lines
from keel.lsp.uris import path_of
from keel.workspace.code import Lookup, Remark


@attrs.define(kw_only=True)
class ErrorsParams:
    uri: str
    wait: int


@attrs.define(kw_only=True)
class LookupParams:
    operation: str
    uri: str
    position: types.Position
    query: str


async def errors(client: Client, documents: Documents, path: Path, wait: float) -> list[Remark]:
    params = ErrorsParams(uri=documents.uri_of(path), wait=round(wait * 1000))
    return await _ask(client, ERRORS_REQUEST, params)


async def look_up(client: Client, documents: Documents, asked: Lookup) -> list[Remark]:
    params = LookupParams(
        operation=asked.operation,
        uri=documents.uri_of(asked.path),
        position=Lines(asked.text, client.encoding).position(asked.offset),
        query=asked.query,
    )
    return await _ask(client, LOOKUP_REQUEST, params)


async def _ask(client: Client, method: str, params: object) -> list[Remark]:
    try:
        answer: list[Found] | None = await client.server.protocol.send_request_async(method, params)
    except JsonRpcException as error:
        raise OSError(error.message) from None
    places = ((path_of(each.uri), each) for each in answer or ())
    return [Remark(path.resolve(), each.line, each.text) for path, each in places if path]
