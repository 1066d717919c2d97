"""PostgreSQL as a provider runs it, on loopback: TLS, passwords, roles that own nothing, and PgBouncer in front."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import asyncpg
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from store.postgres_programs import find_program
from tests.support.ports import free_port, listening
from tests.support.postgres import running, running_postgres
from tests.support.require import require

PASSWORD = "p@ss/w:rd#?&%+ 'é"
KEY_PASSWORD = "key's pass"
_ACCESS = """
local all owner trust
hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-full
hostssl all all 127.0.0.1/32 scram-sha-256
"""


class ManagedPostgres:
    """Its certificate is for `localhost`. The role `certified` must show a certificate as well as its password."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.authority = folder / "authority.crt"

    async def sql(self, database, statement):
        """As the provider's own superuser."""
        connection = await asyncpg.connect(host=str(self.folder), port=self.port, user="owner", database=database)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    async def new_database(self, template="template1"):
        name = f"test_{uuid4().hex}"
        await self.sql("postgres", f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def url(self, database, query="", *, user="tenant", host="localhost", port=None):
        return f"postgres://{user}:{quote(PASSWORD, safe='')}@{host}:{port or self.port}/{database}?{query}"

    @contextmanager
    def pooler(self, mode, *more_settings):
        """Yields its port."""
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        require("PgBouncer", program)
        port = free_port()
        users, settings = self.folder / "users.txt", self.folder / f"pgbouncer-{port}.ini"
        users.write_text(f'"tenant" "{PASSWORD}"\n')
        lines = [
            *("[databases]", f"* = host=127.0.0.1 port={self.port}", "[pgbouncer]", f"pool_mode = {mode}"),
            *("listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =", "server_tls_sslmode = require"),
            *("auth_type = scram-sha-256", f"auth_file = {users}", *more_settings),
        ]
        settings.write_text("\n".join(lines) + "\n")
        for file in users, settings:
            _hand_over(file)
        with running([program, settings], settings, lambda: listening(port), signal.SIGKILL):
            yield port


@contextmanager
def managed_postgres():
    with tempfile.TemporaryDirectory(prefix="allot-test-") as name:
        postgres, data = ManagedPostgres(folder := Path(name)), Path(name, "data")
        authority = _certificate(folder, "authority")
        _certificate(folder, "stranger")
        _certificate(folder, "localhost", authority)
        _certificate(folder, "certified", authority, KEY_PASSWORD)
        (folder / "access").write_text(_ACCESS)
        for path in folder, folder / "access", folder / "authority.crt", *folder.glob("localhost.*"):
            _hand_over(path)
        initdb = [find_program("initdb"), "--no-sync", "--username=owner", "--encoding=UTF8", "--locale=C", data]
        subprocess.run(initdb, check=True, capture_output=True, cwd="/", **_account())
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": postgres.port,
            "unix_socket_directories": folder,
            "hba_file": folder / "access",
            "ssl": "on",
            "ssl_ca_file": postgres.authority,
            "ssl_cert_file": folder / "localhost.crt",
            "ssl_key_file": folder / "localhost.key",
        }
        with running_postgres(data, **settings):
            for role in "tenant", "certified":
                asyncio.run(postgres.sql("postgres", f"CREATE ROLE {role} LOGIN PASSWORD $${PASSWORD}$$"))
            asyncio.run(postgres.sql("template1", "GRANT CREATE ON SCHEMA public TO tenant, certified"))
            yield postgres


def _account():
    """Neither program runs as root."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam("daemon")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _hand_over(path):
    if account := _account():
        os.chown(path, account["user"], account["group"])


def _certificate(folder, name, signer=None, password=None):
    """Writes NAME.crt and NAME.key. With no signer it is an authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer, signing_key = signer or (subject, key)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=signer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock))
    (folder / f"{name}.key").chmod(0o600)
    return subject, key
