"""Real databases to run exports in. The servers are started here, on loopback, in folders that are then removed."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest

ACCOUNT = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}  # both servers refuse to run as root


def absent(what):
    reason = f"{what} is not installed: .ci/programs and requirements-dev.txt install what the export tests need"
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def module(name):
    try:
        return import_module(name)
    except ImportError:
        absent(name)


def program(name, *folders):
    return shutil.which(name, path=os.pathsep.join([*map(str, folders), *os.get_exec_path()])) or absent(name)


@dataclass
class Database:
    dialect: str
    cursor: object

    def quote(self, name):
        mark = "`" if self.dialect == "mysql" else '"'
        return mark + name.replace(mark, mark * 2) + mark

    def load(self, frame, types=None, table="data"):
        """Replace the table. `types` gives some columns' SQL types."""
        usual = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.String: "TEXT"}
        columns = [
            f"{self.quote(name)} {(types or {}).get(name) or usual[kind]}" for name, kind in frame.schema.items()
        ]
        table = self.quote(table)
        self.cursor.execute(f"DROP TABLE IF EXISTS {table}")
        self.cursor.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        row = ", ".join(["?" if self.dialect in ("sqlite", "duckdb") else "%s"] * frame.width)
        cells = [cell for cells in frame.rows() for cell in cells]
        self.cursor.execute(f"INSERT INTO {table} VALUES {', '.join([f'({row})'] * frame.height)}", cells)

    def run(self, sql):
        """The result's columns by name."""
        self.cursor.execute(sql)
        names = [column[0] for column in self.cursor.description]
        return dict(zip(names, map(list, zip(*self.cursor.fetchall(), strict=True)), strict=True))


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


@contextmanager
def duckdb():
    with module("duckdb").connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        yield connection


@contextmanager
def postgres():
    psycopg = module("psycopg")
    initdb = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)))
    with _home() as (home, port):
        _prepare([initdb, "-D", home / "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--locale=C", "-N"], home)
        command = [initdb.with_name("postgres"), "-D", home / "data", "-h", "127.0.0.1", "-p", port, "-k", home, "-F"]
        address = f"host=127.0.0.1 port={port} user=test dbname=postgres"
        with _serving(command, home, lambda: psycopg.connect(address, autocommit=True), psycopg.Error) as connection:
            yield connection


@contextmanager
def mysql():
    pymysql = module("pymysql")
    install, server = program("mariadb-install-db"), program("mariadbd", "/usr/sbin")
    with _home() as (home, port):
        options = ["--no-defaults", f"--datadir={home}/data", f"--tmpdir={home}", "--innodb-log-file-size=8M"]
        _prepare([install, *options, "--auth-root-authentication-method=normal", "--skip-test-db"], home)
        command = [server, *options, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={home}/socket"]

        def connect():
            return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True, ssl_disabled=True)

        with _serving(command, home, connect, pymysql.Error) as connection:
            connection.cursor().execute("CREATE DATABASE exports CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci")
            connection.select_db("exports")
            connection.cursor().execute("SET default_storage_engine = Aria")  # InnoDB holds no 1,000 doubles in a row
            yield connection


ENGINES = {engine.__name__: engine for engine in (sqlite, duckdb, postgres, mysql)}


@contextmanager
def _home():
    """A folder that the server's account owns, and a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="separatrix-") as folder:
        if ACCOUNT:
            shutil.chown(folder, **ACCOUNT)
        yield Path(folder), port


def _prepare(command, home):
    done = subprocess.run(command, cwd=home, capture_output=True, text=True, **ACCOUNT)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _serving(command, home, connect, refusal):
    with (home / "log").open("w") as log:
        server = subprocess.Popen(list(map(str, command)), cwd=home, stdout=log, stderr=log, **ACCOUNT)
    try:
        deadline = time.monotonic() + 60
        while True:
            assert server.poll() is None, (home / "log").read_text()
            try:
                connection = connect()
                break
            except refusal:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        with closing(connection):
            yield connection
    finally:
        server.terminate()
        server.wait()
