"""Which relations hold tenant data, and whether the policies protect them, as PostgreSQL sees it.

A tenant table has a TenantPolicy, in its model or in the database. Its partitions, children and
parents hold the same rows, and so does any view that reads one of these. All are tenant data.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

from django.db import router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from tenancy._database.context import RESTRICTED_ROLE
from tenancy._database.raw import fetch
from tenancy._database.statements import Name, Statement, name_of_table
from tenancy._registry import tenant_tables

# How long it takes to notice that another process has altered a relation that is known here.
# One that is new is noticed at once, since its name is.
FRESH_FOR = 5.0
READING_SHARE = 0.005  # A huge catalog is read less often, so as to take only this much time.
MOST_WORDS = 50_000

IS_HOSTS_RELATION = "relkind IN ('r', 'p', 'f', 'v', 'm') AND relpersistence <> 't'"

RELATIONS = f"""
    WITH reader AS (
        SELECT oid, rolsuper OR rolbypassrls AS skips_policies
        FROM pg_roles
        WHERE rolname = CASE WHEN pg_has_role(session_user, '{RESTRICTED_ROLE}', 'MEMBER')
            THEN '{RESTRICTED_ROLE}' ELSE session_user END
    ),
    calls_for_workspaces AS (
        SELECT coalesce(polrelid, ev_class) AS oid
        FROM pg_proc
        JOIN pg_depend ON refclassid = 'pg_proc'::regclass AND refobjid = pg_proc.oid
        LEFT JOIN pg_policy ON classid = 'pg_policy'::regclass AND pg_policy.oid = objid
        LEFT JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid
        WHERE proname = 'tenancy_workspace_ids'
    )
    SELECT
        pg_class.oid, nspname, relname, relkind::text, pg_table_is_visible(pg_class.oid),
        coalesce(pg_class.oid IN (TABLE calls_for_workspaces), false),
        relrowsecurity,
        NOT skips_policies
            AND (relforcerowsecurity OR NOT pg_has_role(reader.oid, relowner, 'USAGE')),
        coalesce(reloptions, '{{}}')
    FROM reader, pg_class
    JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE {IS_HOSTS_RELATION} AND pg_class.oid >= 16384
"""

LINKS = """
    SELECT 'inherits', inhrelid, inhparent FROM pg_inherits
    UNION
    SELECT 'reads', ev_class, refobjid
    FROM pg_rewrite
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
    WHERE ev_class >= 16384 AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
"""

ANY_IS_RELATION = f"""
    SELECT oid FROM pg_class
    WHERE relname = ANY (%s::name[]) AND {IS_HOSTS_RELATION} AND oid >= 16384
"""


@dataclass(slots=True)
class Relation:
    oid: int
    schema: str
    name: str
    kind: str  # As in pg_class.relkind.
    is_on_search_path: bool
    calls_for_workspaces: bool  # A policy of the table does, or the query of the view.
    has_row_security: bool
    policies_bind_role: bool  # The role that a unit of work runs as.
    options: list[str]

    model: type[Model] | None = None
    is_hidden: bool = False  # Without its schema, its name means another relation.
    is_protected: bool = False

    def __str__(self) -> str:
        return self.name if self.is_on_search_path else f"{self.schema}.{self.name}"

    @property
    def is_tenant_table(self) -> bool:
        return self.kind not in "vm" and (self.calls_for_workspaces or self.model is not None)

    @property
    def filters_its_rows(self) -> bool:
        """Whether it shows only the open workspaces, whatever it reads."""
        if self.kind == "v":
            return self.calls_for_workspaces and self._has("security_barrier")
        return self.calls_for_workspaces and self.has_row_security and self.policies_bind_role

    @property
    def passes_on_policies(self) -> bool:
        return self.kind == "v" and self._has("security_invoker")

    @property
    def skips_policies(self) -> bool:
        """Whether it is of a kind to which they never apply, such as a partition."""
        return not (self.is_tenant_table or self.filters_its_rows or self.passes_on_policies)

    def _has(self, option: str) -> bool:
        values = dict(each.lower().split("=", 1) for each in self.options)
        return values.get(option, "").startswith(("t", "on", "1", "y"))


class Catalog(NamedTuple):
    tenant_data: dict[str, list[Relation]]  # By name.
    unprotected_tables: list[Relation]
    missing: frozenset[str]  # Tenant tables that `migrate` has yet to create.
    words: set[str]  # The names of all relations, and words that were found to name none.
    expires_at: float

    def relations(self) -> list[Relation]:
        return [relation for namesakes in self.tenant_data.values() for relation in namesakes]

    def named_in(self, statement: Statement) -> list[Relation]:
        return [
            relation
            for word in statement.words
            for relation in self.tenant_data.get(word, ())
            if (relation.schema, word) in statement.names
            or (("", word) in statement.names and not relation.is_hidden)
        ]


_catalogs: dict[tuple[Any, ...], Catalog] = {}


def catalog_of(
    connection: BaseDatabaseWrapper, words: frozenset[str] | None = None, *, afresh: bool = False
) -> Catalog:
    """Return a catalog that knows each of the words or, by default, every tenant table."""
    identity = _identity(connection)
    catalog = _catalogs.get(identity)
    if afresh or catalog is None or monotonic() > catalog.expires_at:
        catalog = _catalogs[identity] = _read(connection, catalog)
    elif unknown := (catalog.missing if words is None else words - catalog.words):
        if fetch(connection, ANY_IS_RELATION, [list(unknown)]):
            catalog = _catalogs[identity] = _read(connection, catalog)
    else:
        return catalog
    catalog.words.update((words or frozenset()) - catalog.missing)
    return catalog


def forget_catalogs() -> None:
    _catalogs.clear()


def _identity(connection: BaseDatabaseWrapper) -> tuple[Any, ...]:
    config = connection.settings_dict
    return connection.alias, config["HOST"], config["PORT"], config["NAME"], config["USER"]


def _read(connection: BaseDatabaseWrapper, previous: Catalog | None) -> Catalog:
    started = monotonic()
    relations = {row[0]: Relation(*row) for row in fetch(connection, RELATIONS)}
    links = fetch(connection, LINKS)
    missing = _match_models(relations.values(), connection.alias)

    tenant_data = defaultdict(list)
    for relation in _find_tenant_data(relations, links):
        tenant_data[relation.name].append(relation)
    tables = (each for each in relations.values() if each.is_tenant_table)
    words = {relation.name for relation in relations.values()}
    if previous and len(previous.words) < MOST_WORDS:
        words |= previous.words - missing
    now = monotonic()
    return Catalog(
        tenant_data=dict(tenant_data),
        unprotected_tables=sorted((each for each in tables if not each.is_protected), key=str),
        missing=missing,
        words=words,
        expires_at=now + max(FRESH_FOR, (now - started) / READING_SHARE),
    )


def _match_models(relations: Iterable[Relation], alias: str) -> frozenset[str]:
    """Give each relation its tenant model, and return the names of the tables that are missing."""
    models = {name_of_table(db_table): model for db_table, model in tenant_tables().items()}
    on_search_path = {each.name for each in relations if each.is_on_search_path}
    found = set()
    for each in relations:
        each.is_hidden = each.name in on_search_path and not each.is_on_search_path
        each.model = models.get(Name(each.schema, each.name))
        if each.is_on_search_path or (each.calls_for_workspaces and not each.is_hidden):
            each.model = each.model or models.get(Name("", each.name))
        found.add(each.model)
    return frozenset(
        name.relation
        for name, model in models.items()
        if model not in found and router.allow_migrate_model(alias, model)
    )


def _find_tenant_data(relations: dict[int, Relation], links: list[Any]) -> list[Relation]:
    """Return the relations that show tenant data, each marked as protected or not."""
    parents, children, readers = defaultdict(list), defaultdict(list), defaultdict(list)
    for kind, oid, other in links:
        if kind == "inherits":
            parents[oid].append(other)
            children[other].append(oid)
        else:
            readers[other].append(oid)

    declared = {oid for oid, each in relations.items() if each.model or each.calls_for_workspaces}
    family = _reachable(declared, parents) | _reachable(declared, children)
    found = [relations[oid] for oid in _reachable(family, readers) if oid in relations]

    filtering = {each.oid for each in found if each.filters_its_rows}
    leaking = {each.oid for each in found if not each.passes_on_policies} - filtering
    unprotected = _reachable(leaking, readers, stop_at=filtering)
    for relation in found:
        relation.is_protected = relation.oid not in unprotected
    return found


def _reachable(
    start: set[int], links: Mapping[int, list[int]], stop_at: Iterable[int] = ()
) -> set[int]:
    reached, newest = set(start), start
    while newest:
        newest = {other for oid in newest for other in links.get(oid, ())} - reached - set(stop_at)
        reached |= newest
    return reached
