"""Git's smart HTTP protocol. Requests rest in files and answers are streamed, so memory is flat."""

from collections.abc import Iterator
from typing import IO

from forge.git.names import BRANCHES, LONGEST_NAME, TAGS, is_fit_name, short_name
from forge.git.program import Git

FLUSH = b"0000"
TRANSFER_TIMEOUT = 3600.0
CHUNK = 64 * 1024
MOST_REFS = 5000


def advertise(git: Git, service: str, *, version_2: bool) -> bytes:
    refs = git.run(
        service, "--stateless-rpc", "--advertise-refs", str(git.path), env=_env(version_2)
    )
    speaks_2 = version_2 and service == "upload-pack"
    return refs if speaks_2 else _packet(f"# service=git-{service}\n".encode()) + FLUSH + refs


def upload_pack(git: Git, request: IO[bytes], *, version_2: bool) -> Iterator[bytes]:
    with request:
        yield from stream(
            git, "upload-pack", "--stateless-rpc", str(git.path), stdin=request, env=_env(version_2)
        )


def receive_pack(git: Git, request: IO[bytes]) -> bytes:
    return b"".join(stream(git, "receive-pack", "--stateless-rpc", str(git.path), stdin=request))


def stream(
    git: Git, *arguments: str, stdin: IO[bytes], env: dict[str, str] | None = None
) -> Iterator[bytes]:
    with git.start(*arguments, stdin=stdin, env=env, timeout=TRANSFER_TIMEOUT) as process:
        assert process.stdout is not None
        while chunk := process.stdout.read1(CHUNK):  # type: ignore[attr-defined]
            yield chunk
        process.wait()


def objection_to(push: IO[bytes]) -> str | None:
    """Read the refs that a push would move, and say why it must be refused, if it must."""
    try:
        for _ in range(MOST_REFS + 1):
            length = int(push.read(4), 16)
            if length <= 4:
                return None
            command = push.read(length - 4).partition(b"\0")[0].removesuffix(b"\n")
            if not command.startswith(b"shallow "):
                ref = command.split(b" ", 2)[2].decode(errors="surrogateescape")
                if not ref.startswith((BRANCHES, TAGS)):
                    return f"Only branches and tags can be pushed, not {ref[:100]!a}."
                if not is_fit_name(short_name(ref)):
                    rule = f"printable UTF-8 of up to {LONGEST_NAME} bytes, with no leading hyphen"
                    return f"{ref[:100]!a} is refused. A name is {rule}."
        return f"One push may move {MOST_REFS:,} refs at most."
    except (ValueError, IndexError):
        return "This is not a git push."
    finally:
        push.seek(0)


def refusal(message: str) -> bytes:
    """An answer to a push, which the client prints before it gives up."""
    return _packet(b"\x03" + message.encode() + b"\n") + FLUSH


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)


def _env(version_2: bool) -> dict[str, str]:
    return {"GIT_PROTOCOL": "version=2"} if version_2 else {}
