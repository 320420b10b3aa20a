"""Encrypting a backup with the `cryptography` library: Cobblestone for contents, and Argon2id for the passphrase.

The passphrase opens a file with two random keys. One encrypts, and the other hides the objects' hashes.
"""

import hashlib
import hmac
import json
import secrets
import unicodedata
from pathlib import Path

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from coverslip.errors import CoverslipError
from coverslip.storage.durable import write_durably
from coverslip.storage.files import read_json

KEY_BYTES = 32
SALT_BYTES = 16
MIN_PASSPHRASE_LENGTH = 12
CONTEXT = b"coverslip backup"
# Cobblestone adds a header, and a tag to each full chunk and to the last one.
HEADER_BYTES = 56
CHUNK_BYTES = 2**14
TAG_BYTES = 16


class Cipher:
    def __init__(self, keys: bytes) -> None:
        self._content_key = keys[:KEY_BYTES]
        self._name_key = keys[KEY_BYTES:]

    def hidden_name(self, digest: str) -> str:
        return hmac.new(self._name_key, digest.encode(), "sha256").hexdigest()

    def encryptor(self) -> Cobblestone256Encryptor:
        return Cobblestone256Encryptor(self._content_key, CONTEXT)

    def decryptor(self) -> Cobblestone256Decryptor:
        return Cobblestone256Decryptor(self._content_key, CONTEXT)

    def encrypt(self, content: bytes) -> bytes:
        encryptor = self.encryptor()
        return encryptor.update(content) + encryptor.finalize()

    def decrypt(self, content: bytes) -> bytes:
        """Raises `InvalidTag` if the content has changed."""
        decryptor = self.decryptor()
        return decryptor.update(content) + decryptor.finalize()

    @staticmethod
    def encrypted_size(size: int) -> int:
        return HEADER_BYTES + size + TAG_BYTES * (size // CHUNK_BYTES + 1)


def create_key_file(path: Path, passphrase: str) -> Cipher:
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise CoverslipError(f"The passphrase is too short. Choose one of at least {MIN_PASSPHRASE_LENGTH} characters.")
    keys = secrets.token_bytes(2 * KEY_BYTES)
    salt = secrets.token_bytes(SALT_BYTES)
    locked_keys = _passphrase_cipher(passphrase, salt).encrypt(keys)
    document = {"salt": salt.hex(), "keys": locked_keys.hex(), "sha256": _checksum(salt, locked_keys)}
    write_durably(path, json.dumps(document, indent=2).encode())
    return Cipher(keys)


def open_key_file(path: Path, passphrase: str) -> Cipher:
    damaged = CoverslipError(f"{path} is damaged, and the backup cannot be opened without it. Put a copy of it there.")
    try:
        document = read_json(path)
        salt = bytes.fromhex(document["salt"])
        locked_keys = bytes.fromhex(document["keys"])
        if document["sha256"] != _checksum(salt, locked_keys):
            raise damaged
        return Cipher(_passphrase_cipher(passphrase, salt).decrypt(locked_keys))
    except (ValueError, TypeError, KeyError) as error:
        raise damaged from error
    except InvalidTag as error:
        raise CoverslipError(
            f"That is not the passphrase of the backup in {path.parent}. If it is lost, nobody can open this backup: "
            "make a new one in another folder."
        ) from error


def _checksum(salt: bytes, locked_keys: bytes) -> str:
    """Tells a damaged file from a wrong passphrase."""
    return hashlib.sha256(salt + locked_keys).hexdigest()


def _passphrase_cipher(passphrase: str, salt: bytes) -> Cipher:
    """The costs are RFC 9106's second recommendation. Keyboards compose accents in different ways, hence NFC."""
    derivation = Argon2id(salt=salt, length=KEY_BYTES, iterations=3, lanes=4, memory_cost=2**16)
    return Cipher(derivation.derive(unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")))
