"""Runs the sync pages: executes their SQL on the source and checks the output of their commands."""

import os

import pytest
from console_page import run_console_page
from databases import PASSWORD


@pytest.mark.parametrize("page_name", ["sync.md", "sync-config.md"])
def test_sync_page_examples_match_output(db, engine, page_name, tmp_path):
    def run_sql(statements):
        db.run_sql(
            statements if engine == "mariadb" else statements.replace("datetime", "timestamp")
        )

    environment = os.environ | {"SHOP": db.make_url(), "BI_PASSWORD": PASSWORD}
    urls = {
        "mysql://etl@db.example.com/shop": db.make_url(),
        "postgresql://publisher@bi.example.com/warehouse": db.make_target_url(),
    }
    run_console_page(page_name, tmp_path, environment, run_sql, urls)
