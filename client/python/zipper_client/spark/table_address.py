"""How each of Spark's processes connects to the table."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from zipper_client.client import connect
from zipper_client.errors import BadRequestError
from zipper_client.spark.options import CONNECTION_PARSERS, parse_options
from zipper_client.table import Table

# A job may run more tasks at once than the server admits, so they must outlast BUSY errors.
_JOB_RETRY_SECONDS = 300


class TableAddress:
    """The connection options and the name of a table. It can be pickled."""

    def __init__(self, options: Mapping[str, str]) -> None:
        if not options.get("table"):
            raise BadRequestError("set the option `table`")
        self._name = options["table"]
        self._arguments = parse_options(options, CONNECTION_PARSERS)
        # The executors may lack the driver's variable.
        self._arguments.setdefault("server", os.environ.get("ZIPPER_SERVER") or None)

    @contextlib.contextmanager
    def open_table(self, is_job_running: bool = False) -> Iterator[Table]:
        """Without `is_job_running`, an unreachable server is reported soon."""
        arguments = dict(self._arguments)
        if is_job_running:
            arguments.setdefault("retry_timeout", _JOB_RETRY_SECONDS)
        with connect(progress=False, **arguments) as client:
            yield client.get_table(self._name)
