"""Stores API keys that the user gave to Keel itself, not through settings or the environment.

The keyring is slow to open and may ask for a password, so an empty marker file records that it has
a provider's key.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keel.conversation.redaction import register_secret
from keel.locations import data_folder, ensure_private_folder
from keel.providers.errors import ProviderError

KEYRING = "the keyring"
_SERVICE = "keel"


class KeyringUnusableError(ProviderError):
    pass


class KeyStore:
    """Reads and writes the system keyring, and keeps keys in memory when there is no keyring.

    `connect_command` is the editor's command for entering a key, if it has one. `read`, `store` and
    `remove` block while the keyring answers.
    """

    def __init__(self, connect_command: str | None = None) -> None:
        self.connect_command = connect_command
        self._in_memory: dict[str, str] = {}

    def login_command(self, provider: str) -> str:
        """Return what the user runs to enter a key. An editor's own server is not on the PATH."""
        return f"`{self.connect_command or f'keel auth set {provider}'}`"

    def is_from_editor(self, provider: str, source: str) -> bool:
        """True if the key from `source` is in memory here, or was stored by the editor's plugin."""
        if source == KEYRING:
            return provider in self._in_memory
        variables = os.environ.get("KEEL_EDITOR_KEYS", "").split(",")
        return bool(self.connect_command) and source in variables

    def keep_in_memory(self, provider: str, key: str) -> None:
        """Keep a key in memory for as long as this object lives."""
        self._in_memory[provider] = key

    def is_stored(self, provider: str) -> bool:
        return provider in self._in_memory or _marker_file(provider).exists()

    def read(self, provider: str) -> str:
        import keyring

        with _translate_keyring_errors():
            key = self._in_memory.get(provider) or keyring.get_password(_SERVICE, provider)
        if not key:
            raise ProviderError(
                f"The key for {provider} is no longer in the keyring. Run "
                f"{self.login_command(provider)}."
            )
        register_secret(key)
        return key

    def store(self, provider: str, key: str) -> None:
        import keyring

        if not (key and key.isascii() and key.isprintable()):
            raise ProviderError("A key is one line of ASCII text. Copy it again.")
        with _translate_keyring_errors():
            keyring.set_password(_SERVICE, provider, key)
        self._in_memory.pop(provider, None)
        ensure_private_folder(data_folder())
        ensure_private_folder(_marker_file(provider).parent)
        _marker_file(provider).touch()

    def remove(self, provider: str) -> None:
        import keyring

        if not self.is_stored(provider):
            raise ProviderError(f"No key is stored for {provider}. `keel auth` lists the keys.")
        self._in_memory.pop(provider, None)
        if _marker_file(provider).exists():
            with _translate_keyring_errors():
                if keyring.get_password(_SERVICE, provider) is not None:
                    keyring.delete_password(_SERVICE, provider)
            _marker_file(provider).unlink()


def _marker_file(provider: str) -> Path:
    return data_folder() / "keys" / hashlib.sha256(os.fsencode(provider)).hexdigest()[:32]


@contextmanager
def _translate_keyring_errors() -> Iterator[None]:
    from keyring.errors import KeyringError, NoKeyringError

    alternative = "give the key in the environment or in the provider's `options.apiKey`"
    try:
        yield
    except NoKeyringError:
        raise KeyringUnusableError(
            f"This system has no keyring. Start one, or {alternative}."
        ) from None
    except KeyringError as error:
        raise KeyringUnusableError(
            f"The keyring refused ({error}). Unlock it, or {alternative}."
        ) from None
