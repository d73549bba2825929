"""An editor for tests and benchmarks: pygls's client, talking to a real `anymetal lsp` process."""

import asyncio
import itertools
import re
import sys
from pathlib import Path

from lsprotocol import converters
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

PATIENCE_SECONDS = 90
CURSOR = "‸"
_CONVERTER = converters.get_converter()
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    def __init__(self, encoding: str | None = None, arguments: tuple[str, ...] = ("lsp",)) -> None:
        self._loop, self._versions = asyncio.new_event_loop(), itertools.count(1)
        self.client = LanguageClient("tests", "1")
        self.texts: dict[Path, str] = {}
        self.published: list[lsp.PublishDiagnosticsParams] = []
        self.messages: list[str] = []
        self._latest: dict[Path, int] = {}
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.append(params))
        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))
        self._wait(self.client.start_io(sys.executable, "-m", "anymetal", *arguments))
        general = lsp.GeneralClientCapabilities(position_encodings=[encoding] if encoding else None)
        started = self.request("initialize", lsp.InitializeParams(lsp.ClientCapabilities(general=general)))
        self.capabilities = started.capabilities
        self._codec, self._unit = _CODECS[encoding or "utf-16"]
        self.client.initialized(lsp.InitializedParams())

    def _wait(self, awaitable):
        return self._loop.run_until_complete(asyncio.wait_for(awaitable, PATIENCE_SECONDS))

    def until(self, condition):
        async def poll():
            while not (found := condition()):
                await asyncio.sleep(0.002)
            return found

        return self._wait(poll())

    def request(self, method: str, params):
        async def ask():
            return await self.client.protocol.send_request_async(method, params)

        return self._wait(ask())

    def quit(self) -> int:
        self.request("shutdown", None)
        self.client.exit(None)
        process = self.client._server
        self._wait(self.client.stop())
        self._loop.close()
        return process.returncode

    def type(self, path: Path, text: str) -> None:
        """Opens or changes the file, without saving it."""
        version = self._latest[path] = next(self._versions)
        if path in self.texts:
            identifier = lsp.VersionedTextDocumentIdentifier(version=version, uri=path.as_uri())
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(identifier, [change]))
        else:
            item = lsp.TextDocumentItem(path.as_uri(), "metal", version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[path] = text

    def close(self, path: Path) -> None:
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(path.as_uri())))
        del self.texts[path]

    def shown(self, path: Path, wanted=lambda diagnostics: True) -> list[lsp.Diagnostic]:
        """Waits until the file's diagnostics are of its newest text, and are as wanted."""

        def current():
            last = next((each for each in reversed(self.published) if each.uri == path.as_uri()), None)
            is_newest = last and last.version == (self._latest[path] if path in self.texts else None)
            return last if is_newest and wanted(list(last.diagnostics)) else None

        return list(self.until(current).diagnostics)

    def check(self, path: Path, text: str) -> list[lsp.Diagnostic]:
        self.type(path, text)
        return self.shown(path)

    def ask(self, method: str, path: Path, text: str, **more):
        """Sends `textDocument/METHOD`, with the position of the text's CURSOR if it has one."""
        if self.texts.get(path) != text.replace(CURSOR, ""):
            self.type(path, text.replace(CURSOR, ""))
        if CURSOR in text:
            more["position"] = self.end_of(text.partition(CURSOR)[0])
        method = f"textDocument/{method}"
        params = _CONVERTER.structure({"textDocument": {"uri": path.as_uri()}, **more}, lsp.METHOD_TO_TYPES[method][2])
        return self.request(method, params)

    def end_of(self, text: str) -> dict[str, int]:
        lines = text.split("\n")
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(self._codec)) // self._unit}

    def offset(self, text: str, position: lsp.Position) -> int:
        lines = re.findall(r"[^\n]*\n|[^\n]*\Z", text)
        part = lines[position.line].encode(self._codec)[: position.character * self._unit].decode(self._codec)
        return len("".join(lines[: position.line])) + len(part)

    def marked(self, text: str, where: lsp.Range) -> str:
        """The text with «» around the range."""
        start, end = self.offset(text, where.start), self.offset(text, where.end)
        return f"{text[:start]}«{text[start:end]}»{text[end:]}"


def unmarked(text: str) -> str:
    return text.replace("«", "").replace("»", "")
