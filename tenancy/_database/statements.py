"""What the guard needs to know of some SQL: the names in it, and the kind of its commands.

This is no parser. Any name that could be a table's counts as one, and the catalog says which are.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

LONGEST_CACHED = 10_000
LONGEST_NAME = 63  # In bytes. PostgreSQL cuts a longer one short.

IDENTIFIER = r'"(?:[^"]|"")++"|[^\W\d][\w$]*+'
DOLLAR_QUOTE = r"\$(?:[^\W\d]\w*)?\$"
COLUMNS = rf"\(\s*(?:{IDENTIFIER})(?:\s*,\s*(?:{IDENTIFIER}))*+\s*\)"
INNER_COMMENT = r"/\*.*?\*/"
TOKEN = re.compile(
    rf"""
      --[^\n\r]* | /\*(?>{INNER_COMMENT}|.)*?\*/        # A comment
    | [eE]'(?:[^'\\]|\\.|'')*+' | '[^']*+'              # A string
    | (?P<tag>{DOLLAR_QUOTE}).*?(?P=tag)                # The body of a function, or of DO
    | (?i:AS)\s+(?:{IDENTIFIER})(?!')                   # An alias
    | {COLUMNS}(?=\s*(?i:VALUES|SELECT|DO)\b)           # The columns of INSERT or ON CONFLICT
    | %\(\w+\)s                                         # A parameter
    | (?:{IDENTIFIER})(?:\s*\.\s*(?:{IDENTIFIER}))*     # A name,
      (?:\s*=)?                                         # which is no table's if = follows
    | ;
    """,
    re.VERBOSE | re.DOTALL,
)
NOT_A_NAME = re.compile(r"--|/\*|[eE]?'|[$;(%]|(?i:AS)\s|.*=\Z", re.DOTALL)
# These cannot name a table unless they are quoted, and some tables are called so.
RESERVED = frozenset(["case", "check", "grant", "group", "limit", "order", "table", "user"])
FOLD_CASE = str.maketrans(ascii_uppercase, ascii_lowercase)

# Each is matched against a command's first words, in lower case.
ENDS_SAVEPOINT = re.compile(r"release\b|rollback (work |transaction )?to\b")
LEAVES_CONTEXT = re.compile(
    r"(commit|end|abort|rollback|prepare transaction"
    r"|(set|reset) (local |session )*(role|authorization))\b"
)
CHANGES_SCHEMA = re.compile(r"(create(?! temp)|alter|drop policy|do)\b")
TOUCHES_NO_ROWS = re.compile(
    r"(begin|savepoint|release|rollback|commit|set|reset|show"
    r"|vacuum|analy[sz]e|reindex|cluster|(create|create unique|drop) index)\b"
)
# This one is matched against all of a command's words.
KEEPS_ROWS = re.compile(
    r"""
      create\ ((global\ |local\ )?temp(orary)?\ table\ |table\ (if\ not\ exists\ )?pg_temp\.)
      (?!.*\bon\ commit\ (drop|delete))
    | (select|with)\ .*(?<!insert\ )into\ ((global\ |local\ )?temp(orary)?\ (?!from)|pg_temp\.)
    | declare\ .*\bwith\ hold\b
    """,
    re.VERBOSE | re.DOTALL,
)
MAY_KEEP_ROWS = re.compile(r"temp|hold", re.IGNORECASE)


class Name(NamedTuple):
    schema: str  # Empty if it has none.
    relation: str


class Statement(NamedTuple):
    names: frozenset[Name]
    words: frozenset[str]  # The same, without their schemas.
    only_ends_savepoint: bool
    rolls_back_to_savepoint: bool
    leaves_context: bool
    changes_schema: bool
    keeps_rows: bool  # On the connection, after its transaction has ended.


def read_statement(sql: str) -> Statement:
    return _read_cached(sql) if len(sql) <= LONGEST_CACHED else _read(sql)


def name_of_table(db_table: str) -> Name:
    """Read a model's `db_table`, which Django quotes unless it is quoted already."""
    is_quoted = db_table.startswith('"') and db_table.endswith('"')
    *schemas, relation = _parts(db_table if is_quoted else f'"{db_table}"')
    return Name(schemas[-1] if schemas else "", relation)


def _read(sql: str) -> Statement:
    tokens = _tokens(sql)
    commands = list(_commands(tokens))
    names: frozenset[Name] = frozenset()
    if not all(map(TOUCHES_NO_ROWS.match, commands)):
        names = frozenset(_names(tokens))
    others = [command for command in commands if not ENDS_SAVEPOINT.match(command)]
    return Statement(
        names=names,
        words=frozenset(name.relation for name in names),
        only_ends_savepoint=not others,
        rolls_back_to_savepoint=any(command.startswith("rollback") for command in commands),
        leaves_context=any(map(LEAVES_CONTEXT.match, others)),
        changes_schema=any(map(CHANGES_SCHEMA.match, commands)),
        keeps_rows=MAY_KEEP_ROWS.search(sql) is not None
        and any(map(KEEPS_ROWS.match, _commands(tokens, length=len(tokens)))),
    )


_read_cached = lru_cache(maxsize=2048)(_read)


def _tokens(sql: str) -> list[str]:
    return [match[0] for match in TOKEN.finditer(sql)]


def _commands(tokens: list[str], length: int = 4) -> Iterator[str]:
    """Yield the first words of each command."""
    ends = [index for index, token in enumerate(tokens) if token == ";"] if ";" in tokens else []
    for start, end in pairwise([-1, *ends, len(tokens)]):
        words: list[str] = []
        for index in range(start + 1, end):
            if not tokens[index].startswith(("--", "/*")):
                words.append(tokens[index][:20].lower())
            if len(words) == length:
                break
        if words:
            yield " ".join(words)


def _names(tokens: list[str]) -> Iterator[Name]:
    for token in set(tokens):
        if token.startswith("$"):
            # In the body of a function or of DO, a string may be SQL that is executed.
            yield from _names(_tokens(re.sub(f"{DOLLAR_QUOTE}|'", " ", token)))
        elif not NOT_A_NAME.match(token) and token.lower() not in RESERVED:
            parts = _parts(token)
            yield from map(Name._make, pairwise(parts if len(parts) > 1 else ["", *parts]))


def _parts(name: str) -> list[str]:
    parts = [
        part[1:-1].replace('""', '"') if part.startswith('"') else part.translate(FOLD_CASE)
        for part in re.findall(IDENTIFIER, name)
    ]
    return [part.encode()[:LONGEST_NAME].decode(errors="ignore") for part in parts]
