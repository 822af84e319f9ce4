"""Runs Debezium's embedded engine on a test database."""

import contextlib
import os
from pathlib import Path

from databases import PASSWORD
from processes import run_in_background, wait_until

# The server options that enable the log which Debezium reads.
LOG_OPTIONS = {
    "mariadb": ["--log-bin=binlog", "--binlog-format=ROW", "--server-id=1"],
    "postgres": ["--wal_level=logical"],
}
CREATE_USER_SQL = {
    # Debezium's snapshot relies on the default settings, which start_database changes.
    "mariadb": f"""CREATE USER debezium IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO debezium;
        SET GLOBAL sql_select_limit = DEFAULT, GLOBAL sql_mode = DEFAULT""",
    "postgres": f"CREATE USER debezium SUPERUSER PASSWORD '{PASSWORD}'",
}


class Capture:
    """A running connector, whose events are the lines of `path`."""

    def __init__(self, process, path):
        self.process, self.path = process, path

    def wait_for_text(self, text):
        """Waits until an event contains `text`."""
        wait_until(lambda: text.encode() in self.path.read_bytes(), self.process)

    def read_lines(self):
        """Returns the complete lines that the connector has written."""
        return [f"{line.decode()}\n" for line in self.path.read_bytes().split(b"\n")[:-1]]


@contextlib.contextmanager
def start_capture(db, directory, name, properties):
    """Runs a connector, whose `properties` override Debezium's defaults, and yields its Capture."""
    common_properties = {
        "name": name,
        "topic.prefix": name,
        "database.hostname": "127.0.0.1",
        "database.port": db.port,
        "database.user": "debezium",
        "database.password": PASSWORD,
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    }
    connector_properties = {
        "mysql": {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.server.id": 100 + len(list(directory.glob("*.properties"))),
            "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
        },
        "postgresql": {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.dbname": "shop",
            "plugin.name": "pgoutput",
            "slot.name": name,
            "publication.name": name,
        },
    }[db.scheme]
    properties_path, events_path = directory / f"{name}.properties", directory / f"{name}.json"
    all_properties = common_properties | connector_properties | properties
    properties_path.write_text("".join(f"{key}={value}\n" for key, value in all_properties.items()))
    events_path.touch()
    class_path = Path(os.environ["ZIPPER_TOOLS"]) / "debezium" / "*"
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path]
    program = Path(__file__).with_name("Capture.java")
    with run_in_background(*java, program, properties_path, events_path) as process:
        yield Capture(process, events_path)
