"""Which Unix account a person's jobs run as. Names are looked up on the server's host, so these calls may block."""

import os
import pwd
from contextlib import suppress
from typing import NamedTuple

from backends.interface import Account
from policy.model.config import Config
from policy.model.errors import Invalid

FIRST_ORDINARY_ID = 1000
OWN_IDS = 1_000_000
_LARGEST_ID = 2**31 - 1
_SYSTEMS_OWN = range(61_184, 65_536)
"""Where systemd and Debian put services' accounts, and nobody."""
_USERS_GROUP = 100


class Isolation(NamedTuple):
    """How far the environment keeps jobs from the server and from each other."""

    as_submitter: bool = False
    first_own_id: int = 1_900_000_000
    """The range kept for people with no account. The default is above those of useradd and of systemd."""
    jobs_read_secrets: bool = False


class _NoSuchAccount(Invalid): ...


def named_account(unix_user: str, isolation: Isolation) -> Account:
    """Raises Invalid for one that does not exist, or that jobs may not have."""
    uid, _, gid = unix_user.partition(":")
    if uid.isdigit():
        account = Account(uid, int(uid), int(gid or uid), (int(gid or uid),))
        with suppress(KeyError, OverflowError):
            account = account if gid else _account_of(pwd.getpwuid(int(uid)))
    else:
        try:
            account = _account_of(pwd.getpwnam(unix_user))
        except KeyError:
            raise _NoSuchAccount(f"The server's host has no account {unix_user!r}.") from None
    if not FIRST_ORDINARY_ID <= account.uid <= _LARGEST_ID or account.uid in _SYSTEMS_OWN:
        raise Invalid(f"{unix_user!r} is root or a system account. Jobs need a user id of {FIRST_ORDINARY_ID} or more.")
    # An account's own group is the host's affair. One that is merely named could be docker's.
    lowest_gid = FIRST_ORDINARY_ID if gid and account.gid != _USERS_GROUP else _USERS_GROUP
    if not lowest_gid <= account.gid <= _LARGEST_ID:
        raise Invalid(f"The group of {unix_user!r} is root's or the system's.")
    if 0 <= account.uid - isolation.first_own_id < OWN_IDS:
        raise Invalid(f"The id of {unix_user!r} is among those kept for people with no account.")
    return account


def own_account(username: str, number: int, isolation: Isolation) -> Account:
    uid = isolation.first_own_id + number
    with suppress(KeyError):
        raise Invalid(f"The id {uid} belongs to {pwd.getpwuid(uid).pw_name}. Set ALLOT_FIRST_OWN_ID to a free range.")
    return Account(username, uid, uid, (uid,))


def check_unix_users(old: Config, new: Config, isolation: Isolation) -> None:
    """Those that have changed. Two people on one account could read and stop each other's jobs."""
    named = {name: user.unix_user for name, user in new.users.items() if user.unix_user}
    changed = {name for name in named if name not in old.users or old.users[name].unix_user != named[name]}
    owners: dict[int | str, str] = {}
    account: int | str
    for name in sorted(named, key=changed.__contains__) if changed else ():
        try:
            account, fault = named_account(named[name], isolation).uid, None
        except Invalid as error:
            # Until jobs run as their submitters, an account may be named before it exists.
            is_early = isinstance(error, _NoSuchAccount) and not isolation.as_submitter
            account, fault = named[name], None if is_early else str(error)
        if (owner := owners.setdefault(account, name)) != name:
            fault = fault or f"The jobs of {owner} run as {named[name]!r} already."
        if fault and name in changed:
            raise Invalid(f"unix_user: {fault}", field="unix_user", place=("user", name))


def _account_of(entry: pwd.struct_passwd) -> Account:
    groups = tuple(os.getgrouplist(entry.pw_name, entry.pw_gid))
    return Account(entry.pw_name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell)
