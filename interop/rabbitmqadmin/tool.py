"""Runs rabbitmqadmin against the broker at HTTP_URL, and reads its tables."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

HTTP = urlsplit(os.environ["HTTP_URL"])
AMQP_URL = os.environ["AMQP_URL"]
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Tool:
    """One user in one vhost. Keywords become flags: `dry_run=True` is `--dry-run`."""

    vhost: str
    user: str = unquote(HTTP.username)
    password: str = unquote(HTTP.password)

    def attempt(self, command, **options):
        base = f"{HTTP.scheme}://{HTTP.netloc.rpartition('@')[2]}"
        words = ["rabbitmqadmin", "--base-uri", base, "--vhost", self.vhost]
        words += ["--username", self.user, "--password", self.password]
        words += ["--table-style", "markdown", *command.split()]
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            text = value if isinstance(value, str) else json.dumps(value)
            words.append(flag if value is True else f"{flag}={text}")
        # Without the caller's variables and home, no setting of theirs names another broker.
        environment = {"PATH": os.environ["PATH"], "HOME": os.devnull}
        return subprocess.run(words, capture_output=True, text=True, env=environment, check=False)

    def run(self, command, **options):
        result = self.attempt(command, **options)
        assert result.returncode == 0, (command, result.stdout, result.stderr)
        return result.stdout

    def fail(self, command, **options):
        result = self.attempt(command, **options)
        assert result.returncode != 0, (command, result.stdout)
        return result.stdout + result.stderr

    def assert_unauthorized(self, command, **options):
        assert "401 Unauthorized" in self.fail(f"--verbose {command}", **options)

    def rows(self, command, *columns, where=None, **options):
        """These columns of the rows that match, sorted. One column gives plain values."""
        headings, *lines = cells(self.run(command, **options))
        found = []
        for line in lines:
            row = dict(zip(headings, line, strict=True))
            # A cell with several lines goes on in rows that are otherwise nearly empty.
            if found and not any(line[:2] if len(line) > 2 else line[:1]):
                found[-1] = {key: f"{found[-1][key]} {row[key]}".strip() for key in row}
            else:
                found.append(row)
        wanted = [row for row in found if (where or {}).items() <= row.items()]
        picked = sorted(tuple(row[column] for column in columns) for row in wanted)
        return picked if len(columns) > 1 else [value for (value,) in picked]

    def facts(self, command, **options):
        """A table of keys and values."""
        lines = cells(self.run(command, **options))
        return dict(line for line in lines if len(line) == 2)

    def bind(self, source, destination, key, verb="bindings declare", **options):
        options = {"destination_type": "queue", "routing_key": key, **options}
        self.run(verb, source=source, destination=destination, **options)

    def publish(self, key, payload, **options):
        self.run("publish message", routing_key=key, payload=payload, **options)

    def take(self, queue):
        return self.rows("get messages", "payload", queue=queue, count=100)


def cells(table):
    lines = [line for line in table.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def soon(read, expected):
    """RabbitMQ's statistics lag."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (actual := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert actual == expected
