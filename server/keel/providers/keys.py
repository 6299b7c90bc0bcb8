"""Keys in the system's keyring.

The keyring is slow to open and may ask for a password, so an empty file notes each key in it.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keel.conversation.hiding import hide_from_now_on
from keel.locations import data_folder, private
from keel.providers.errors import ProviderError

KEYRING = "the keyring"
_SERVICE = "keel"
_held: dict[str, str] = {}
"""Those that no keyring would take. They belong to the process, as its environment does."""
_editor_command: str | None = None
"""How the editor that this process serves takes a key, if it can."""


class KeyringUnusableError(ProviderError):
    pass


def take_keys_with(command: str | None) -> None:
    global _editor_command
    _editor_command = command


def command(provider: str) -> str:
    """What the user runs to give a key. An editor's own server is on no terminal's PATH."""
    return f"`{_editor_command or f'keel auth set {provider}'}`"


def other_way() -> str:
    """A plugin may have put the key that it was given into the environment."""
    return f" Run `{_editor_command}` if you gave it there." if _editor_command else ""


def hold(provider: str, key: str) -> None:
    _held[provider] = key


def is_stored(provider: str) -> bool:
    return provider in _held or _note(provider).exists()


def read(provider: str) -> str:
    """Blocks."""
    import keyring

    with _explained():
        key = _held.get(provider) or keyring.get_password(_SERVICE, provider)
    if not key:
        raise ProviderError(
            f"The key for {provider} is no longer in the keyring. Run {command(provider)}."
        )
    hide_from_now_on(key)
    return key


def store(provider: str, key: str) -> None:
    import keyring

    if not (key and key.isascii() and key.isprintable()):
        raise ProviderError("A key is one line of ASCII text. Copy it again.")
    with _explained():
        keyring.set_password(_SERVICE, provider, key)
    _held.pop(provider, None)
    private(data_folder())
    private(_note(provider).parent)
    _note(provider).touch()


def remove(provider: str) -> None:
    import keyring

    if not is_stored(provider):
        raise ProviderError(f"No key is stored for {provider}. `keel auth` lists the keys.")
    with _explained():
        if keyring.get_password(_SERVICE, provider) is not None:
            keyring.delete_password(_SERVICE, provider)
    _note(provider).unlink()


def _note(provider: str) -> Path:
    return data_folder() / "keys" / hashlib.sha256(os.fsencode(provider)).hexdigest()[:32]


@contextmanager
def _explained() -> Iterator[None]:
    from keyring.errors import KeyringError, NoKeyringError

    instead = "give the key in the environment or in the provider's `options.apiKey`"
    try:
        yield
    except NoKeyringError:
        raise KeyringUnusableError(
            f"This system has no keyring. Start one, or {instead}."
        ) from None
    except KeyringError as error:
        raise KeyringUnusableError(
            f"The keyring refused ({error}). Unlock it, or {instead}."
        ) from None
