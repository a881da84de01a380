"""Row-level security as model constraints, so that `makemigrations` writes it."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, ClassVar, Literal, get_args

from django.core.exceptions import ValidationError
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import BaseConstraint, Field, Model

from tenancy._database.statements import name_of_table
from tenancy.workspaces import DEFAULT_WORKSPACE

__all__ = ["CapabilityPolicy", "Command", "SameWorkspace", "TenantPolicy"]

Command = Literal["SELECT", "INSERT", "UPDATE", "DELETE"]


class SchemaRule(BaseConstraint):
    """A constraint that PostgreSQL alone enforces, and that is added after its table exists."""

    arguments: ClassVar[tuple[str, ...]]

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        schema_editor.deferred_sql.append(self.create_sql(model, schema_editor))

    def validate(self, *args: Any, **kwargs: Any) -> None:
        pass

    def deconstruct(self) -> tuple[str, Sequence[Any], dict[str, Any]]:
        path, args, kwargs = super().deconstruct()
        return path, args, kwargs | {name: getattr(self, name) for name in self.arguments}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SchemaRule) and self.deconstruct() == other.deconstruct()

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.name}>"


class TenantPolicy(SchemaRule):
    """Shows, and accepts, only the rows whose `field` is a workspace of the unit of work."""

    arguments = ("field",)

    def __init__(self, *, name: str, field: str = "workspace") -> None:
        super().__init__(name=name)
        self.field = field

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        quote = schema_editor.quote_name
        table = quote(model._meta.db_table)
        field = field_of(model, self.field)
        key_type = _comparable_type(field, schema_editor)
        keys = "tenancy_workspace_ids()"
        if key_type != "text":
            keys = f"array_remove({keys}, '{DEFAULT_WORKSPACE}')::{key_type}[]"
        # The subquery runs once a statement, not once a row. The second call is never run, but
        # the planner tries it, so a missing context raises even when no row is reached.
        return f"""
            ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
            CREATE POLICY {quote(self.name)} ON {table}
            USING ({quote(field.column)} = ANY (coalesce((SELECT {keys}), {keys})))
        """

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        quote = schema_editor.quote_name
        table = quote(model._meta.db_table)
        return f"""
            DROP POLICY IF EXISTS {quote(self.name)} ON {table};
            ALTER TABLE {table} DISABLE ROW LEVEL SECURITY
        """


class CapabilityPolicy(SchemaRule):
    """Lets a capability run `commands` on this table in every workspace.

    With `match`, it reaches only the rows in which that field equals the capability's subject.
    """

    arguments = ("capability", "commands", "match")

    def __init__(
        self, *, name: str, capability: str, commands: Sequence[Command], match: str = ""
    ) -> None:
        super().__init__(name=name)
        if not commands or not set(commands) <= set(get_args(Command)):
            raise ValueError(f"{name}: commands must be a list drawn from {get_args(Command)}.")
        if "SELECT" not in commands and {"UPDATE", "DELETE"} & set(commands):
            raise ValueError(f"{name}: add SELECT, or UPDATE and DELETE will find no rows.")
        self.capability = capability
        self.commands = list(commands)
        self.match = match

    def policy_names(self) -> dict[Command, str]:
        """PostgreSQL takes one command a policy."""
        return {command: f"{self.name}_{command.lower()}" for command in self.commands}

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        quote = schema_editor.quote_name
        capability = schema_editor.quote_value(self.capability)
        held = f"current_setting('app.capability', true) = {capability}"
        condition = f"(SELECT {held})"
        if self.match:
            field = field_of(model, self.match)
            subject = f"(SELECT current_setting('app.subject') WHERE {held})"
            cast = _comparable_type(field, schema_editor)
            condition = f"{quote(field.column)} = (SELECT {subject}::{cast})"
        return ";\n".join(
            f"CREATE POLICY {quote(name)} ON {quote(model._meta.db_table)} FOR {command} "
            f"{'WITH CHECK' if command == 'INSERT' else 'USING'} ({condition})"
            for command, name in self.policy_names().items()
        )

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        quote = schema_editor.quote_name
        return ";\n".join(
            f"DROP POLICY IF EXISTS {quote(name)} ON {quote(model._meta.db_table)}"
            for name in self.policy_names().values()
        )


class SameWorkspace(SchemaRule):
    """Stops the foreign key `field` from pointing at a row of another workspace.

    PostgreSQL checks foreign keys with policies off, so only a key over (workspace, parent) can.
    It is deferred, which lets a parent and its children move together.
    """

    arguments = ("field", "workspace", "parent_workspace")

    def __init__(
        self, *, name: str, field: str, workspace: str = "workspace", parent_workspace: str = ""
    ) -> None:
        super().__init__(name=name)
        self.field = field
        self.workspace = workspace
        self.parent_workspace = parent_workspace or workspace

    def validate(self, model: Any, instance: Any, exclude: Any = None, using: Any = None) -> None:
        """Lets a form that sees several workspaces say so, before COMMIT does."""
        if {self.field, self.workspace} & set(exclude or ()):
            return
        if (parent := getattr(instance, self.field, None)) is None:
            return
        ours = field_of(model, self.workspace).value_from_object(instance)
        if ours != field_of(type(parent), self.parent_workspace).value_from_object(parent):
            raise ValidationError(f"That {self.field} belongs to another workspace.")

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        quote = schema_editor.quote_name
        link = model._meta.get_field(self.field)
        parent = link.target_field.model
        ours = [link.column, field_of(model, self.workspace).column]
        theirs = [link.target_field.column, field_of(parent, self.parent_workspace).column]
        parent_table = parent._meta.db_table
        digest = sha256(" ".join([parent_table, *theirs]).encode()).hexdigest()
        index = f"{name_of_table(parent_table).relation[:40]}_{digest[:8]}_tenant"
        return f"""
            CREATE UNIQUE INDEX IF NOT EXISTS {quote(index)}
            ON {quote(parent_table)} ({", ".join(map(quote, theirs))});
            ALTER TABLE {quote(model._meta.db_table)} ADD CONSTRAINT {quote(self.name)}
            FOREIGN KEY ({", ".join(map(quote, ours))})
            REFERENCES {quote(parent_table)} ({", ".join(map(quote, theirs))})
            DEFERRABLE INITIALLY DEFERRED
        """

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        quote = schema_editor.quote_name
        table = quote(model._meta.db_table)
        return f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {quote(self.name)}"


def field_of(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


def _comparable_type(field: "Field[Any, Any]", schema_editor: BaseDatabaseSchemaEditor) -> str:
    """A cast to varchar(n) would cut a longer key short, and so match another tenant's."""
    db_type = str(field.db_type(schema_editor.connection))
    return "text" if db_type.startswith(("varchar", "char")) else db_type
