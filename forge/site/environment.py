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

ASSIGNMENT = re.compile(
    r"""\s*(?:export\s+)?(\w+)\s*=(?:\s*("[^"]*"|'[^']*')|(.*?))(?:\s+#.*)?\s*"""
)


def read_env_file(path: Path = HOME / ".env") -> None:
    """django-environ skips `NAME = value`, and takes a trailing comment for part of the value."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.is_file() else []
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{path} must be saved as UTF-8.") from None
    tidy = []
    for number, line in enumerate(lines, start=1):
        if found := ASSIGNMENT.fullmatch(line):
            tidy.append(f"{found[1].upper()}={found[2] or found[3].strip()}")
        elif line.strip() and not line.strip().startswith("#"):
            raise ImproperlyConfigured(f"{path}, line {number}: expected NAME=value.")
    environ.Env.read_env(io.StringIO("\n".join(tidy)))


def variable(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def variable_list(name: str) -> list[str]:
    return variable(name).replace(",", " ").split()


def switch(name: str) -> bool:
    typed = variable(name, "no").lower()
    if typed not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ImproperlyConfigured(f"{name} must be true or false, not {typed!r}.")
    return typed in ("1", "true", "yes", "on")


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
        # django-environ takes smtps for STARTTLS, which port 465 does not speak.
        url = re.sub(r"^smtps(?=://.*:465/?$)", "smtp+ssl", variable("EMAIL_URL"))
        return dict(environ.Env.email_url_config(url))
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
