"""The Spark data source "zipper". docs/spark.md describes its options."""

from zipper_client.spark.data_source import ZipperDataSource

__all__ = ["ZipperDataSource"]
