"""The application's side of each benchmark, which is the same for every contender."""

from django.db import connection

from benchmarks import driver
from benchmarks.project.models import Account, Entry

WORKSPACES = driver.OPTIONS.get("workspaces", 1)


def workspace_of(number):
    return number % WORKSPACES + 1


def open_accounts():
    keys = range(1, WORKSPACES + 1)
    Account.objects.bulk_create(Account(pk=key, workspace=key, rate=3) for key in keys)


def book(number):
    account = Account.objects.get(pk=workspace_of(number))
    Entry.objects.create(workspace=account.workspace, amount=account.rate * number)
    driver.handled(number)


def book_all(numbers):
    accounts = Account.objects.in_bulk({workspace_of(number) for number in numbers})
    pairs = [(accounts[workspace_of(number)], number) for number in numbers]
    Entry.objects.bulk_create(Entry(workspace=a.workspace, amount=a.rate * n) for a, n in pairs)
    for number in numbers:
        driver.handled(number)


def change(number):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO project_entry (workspace, amount) VALUES (1, %s)", [number])


handle = book if driver.OPTIONS.get("ledger") else driver.handled
