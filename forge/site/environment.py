"""The forge's configuration: environment variables, a `.env` file, and what DATA_DIR holds."""

import io
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

_CHECKOUT = Path(__file__).resolve().parents[2]
HOME = _CHECKOUT if (_CHECKOUT / "manage.py").exists() else Path.cwd()

if (HOME / ".env").is_file():
    # django-environ skips `NAME = value`, which would quietly leave the default in force.
    _lines = (HOME / ".env").read_text(encoding="utf-8-sig").splitlines()
    _tidy = "\n".join(re.sub(r"\s*=\s*", "=", line.strip(), count=1) for line in _lines)
    environ.Env.read_env(io.StringIO(_tidy))


def variable(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def variable_list(name: str) -> list[str]:
    return variable(name).replace(",", " ").split()


def data_dir() -> Path:
    path = HOME / Path(variable("DATA_DIR", "data")).expanduser()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"DATA_DIR: cannot create {path}: {error.strerror}.") from None
    return path


def site_url() -> str:
    typed = variable("SITE_URL", "http://127.0.0.1:8000").rstrip("/").lower()
    parts = urlsplit(typed)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path:
        raise ImproperlyConfigured(
            f"SITE_URL must look like https://forge.example.com, not {typed}"
        )
    return typed


def database_config(name: str) -> dict[str, object]:
    if not re.match(r"postgres(ql)?://", variable(name)):
        raise ImproperlyConfigured(f"{name} must look like postgres://USER:PASSWORD@HOST/NAME")
    config = environ.Env.db_url_config(variable(name))
    return {**config, "HOST": unquote(config["HOST"])}  # libpq writes a socket folder as %2Frun.


def email_config() -> dict[str, object]:
    try:
        return dict(environ.Env.email_url_config(variable("EMAIL_URL")))
    except (ImproperlyConfigured, ValueError):
        message = "EMAIL_URL must look like smtp+tls://USER:PASSWORD@HOST:587"
        raise ImproperlyConfigured(message) from None


def secret_key() -> str:
    """Return SECRET_KEY, or else one that is generated once and kept under DATA_DIR."""
    if key := variable("SECRET_KEY"):
        return key
    path = data_dir() / "secret_key"
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as new, suppress(FileExistsError):
            new.write(secrets.token_urlsafe(48))
            new.flush()
            os.fsync(new.fileno())
            os.link(new.name, path)
    return path.read_text().strip()
