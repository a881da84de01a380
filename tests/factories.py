import factory
from factory.django import DjangoModelFactory, Password

from forge.accounts.models import Account, User
from forge.issues.models import Comment, Issue
from forge.orgs.models import Membership, Organization
from forge.repos.models import Repository
from tenancy._registry import rules_of
from tenancy.policies import TenantPolicy
from tenancy.transaction import unit_of_work
from tests.lab.models import Note, Org

PASSWORD = "correct horse battery"


class TenantFactory(DjangoModelFactory):
    """Creates each row in a unit of work in its own workspace."""

    @classmethod
    def _create(cls, model_class, *args, **kwargs):
        [policy] = rules_of(model_class, TenantPolicy)
        with unit_of_work(kwargs[policy.field]):
            return super()._create(model_class, *args, **kwargs)


class OrgFactory(DjangoModelFactory):
    name = factory.Sequence("org {}".format)

    class Meta:
        model = Org


class NoteFactory(TenantFactory):
    org = factory.SubFactory(OrgFactory)
    text = factory.Sequence("note {}".format)

    class Meta:
        model = Note


class UserFactory(DjangoModelFactory):
    login = factory.Sequence("user{}".format)
    email = factory.LazyAttribute(lambda user: f"{user.login}@example.test")
    password = Password(PASSWORD)

    class Meta:
        model = User

    class Params:
        admin = factory.Trait(is_staff=True, is_superuser=True)


class OrganizationFactory(DjangoModelFactory):
    login = factory.Sequence("org{}".format)
    kind = Account.Kind.ORGANIZATION

    class Meta:
        model = Organization


class MembershipFactory(TenantFactory):
    workspace = factory.SubFactory(OrganizationFactory)
    user = factory.SubFactory(UserFactory)
    role = Membership.Role.MEMBER

    class Meta:
        model = Membership


class RepositoryFactory(TenantFactory):
    workspace = factory.SubFactory(OrganizationFactory)
    name = factory.Sequence("repo{}".format)
    private = True
    last_number = 100_000

    class Meta:
        model = Repository


class IssueFactory(TenantFactory):
    repository = factory.SubFactory(RepositoryFactory)
    workspace = factory.SelfAttribute("repository.workspace")
    number = factory.Sequence(lambda n: n + 1)
    author = factory.SubFactory(UserFactory)
    title = factory.Sequence("Issue {}".format)

    class Meta:
        model = Issue


class CommentFactory(TenantFactory):
    issue = factory.SubFactory(IssueFactory)
    workspace = factory.SelfAttribute("issue.workspace")
    author = factory.SubFactory(UserFactory)
    body = factory.Sequence("Comment {}".format)

    class Meta:
        model = Comment


class Team:
    """An organization with an owner, a member, a private repository and the owner's issue."""

    def __init__(self):
        ownership = MembershipFactory(role="admin")
        self.org, self.owner = ownership.workspace, ownership.user
        self.member = MembershipFactory(workspace=self.org).user
        self.repository = RepositoryFactory(workspace=self.org)
        self.issue = IssueFactory(repository=self.repository, author=self.owner)
        self.repo_path = f"/repos/{self.repository}"
        self.issue_path = f"{self.repo_path}/issues/{self.issue.number}"
        self.comments_path = f"{self.issue_path}/comments"
