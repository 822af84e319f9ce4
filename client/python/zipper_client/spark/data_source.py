"""The entry point that Spark instantiates, on the driver, for each `load()` and each `save()`."""

from collections.abc import MutableMapping
from typing import override

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from zipper_client.spark.reader import ZipperReader
from zipper_client.spark.table_address import TableAddress
from zipper_client.spark.writer import ZipperWriter


class ZipperDataSource(DataSource):
    """Reads and writes Zipper tables. Pass it to `spark.dataSource.register`."""

    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        self._address = TableAddress(options)
        # Only this method runs exactly once for a DataFrame, all of whose scans must agree.
        with self._address.open_table() as table:
            self._position = table.describe().position

    @classmethod
    @override
    def name(cls) -> str:
        return "zipper"

    @override
    def schema(self) -> StructType:
        return ZipperReader(self._address, self._position, self.options).schema

    @override
    def reader(self, schema: StructType) -> ZipperReader:
        return ZipperReader(self._address, self._position, self.options, schema)

    @override
    def writer(self, schema: StructType, overwrite: bool) -> ZipperWriter:
        return ZipperWriter(self._address, self.options, schema, overwrite)
