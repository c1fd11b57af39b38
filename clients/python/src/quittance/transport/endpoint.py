"""Where the server is."""

import ipaddress
import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import Unavailable

Folder = str | os.PathLike[str]

_SOCKET_SCHEMES = {"http": "ws", "ws": "ws", "https": "wss", "wss": "wss"}


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    token: str = field(repr=False)

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in _SOCKET_SCHEMES or not parts.hostname:
            raise ValueError(f"{self.url!r} is not an http:// or https:// address")
        if not (self.has_tls or self.is_loopback):
            raise ValueError(f"{self.url} is not on loopback, so the token would travel in the clear; use https://")
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token has a line break, or another character that no token has")

    @property
    def socket_url(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(scheme=_SOCKET_SCHEMES[parts.scheme]).geturl()

    @property
    def has_tls(self) -> bool:
        return self.socket_url.startswith("wss:")

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


class Locator:
    """Finds the endpoint afresh each time, because a folder's token changes at every start, and its port may."""

    def __init__(self, data_dir: Folder | None, url: str | None, token: str | None) -> None:
        self._token = token
        self._source: Endpoint | Path
        if url is None:
            self._source = Path(data_dir or _default_data_dir()).absolute() / "endpoint.json"
        elif token is None or data_dir is not None:
            raise ValueError("url needs a token, and takes the place of data_dir")
        else:
            self._source = Endpoint(url, token)

    @property
    def reads_token(self) -> bool:
        return self._token is None

    def locate(self) -> Endpoint:
        if isinstance(self._source, Endpoint):
            return self._source
        try:
            found = json.loads(self._source.read_bytes())
            return Endpoint(found["url"], found["token"] if self._token is None else self._token)
        except FileNotFoundError:
            raise Unavailable(f"there is no {self._source}; start `quittance serve` on that folder") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Unavailable(f"{self._source} cannot be read: {error}") from error


def _default_data_dir() -> Path:
    if chosen := os.environ.get("QUITTANCE_DATA_DIR"):
        return Path(chosen)
    if sys.platform == "win32":
        shared = Path(os.environ["APPDATA"])
    elif sys.platform == "darwin":
        shared = Path.home() / "Library/Application Support"
    else:
        named = Path(os.environ.get("XDG_DATA_HOME", ""))
        shared = named if named.is_absolute() else Path.home() / ".local/share"
    return shared / "quittance"
