"""Runs docs/publish.md and the tutorial docs/warehouse.md, and checks their output."""

import os

from console_page import run_console_page
from databases import PASSWORD, start_database


def make_environment(warehouse):
    return os.environ | {"WAREHOUSE": warehouse.make_target_url(), "PGPASSWORD": PASSWORD}


def test_publish_page_examples_match_output_on_postgres(db, tmp_path):
    run_console_page("publish.md", tmp_path, make_environment(db))


def test_tutorial_goes_from_a_mariadb_shop_to_sql_queries(db, tmp_path):
    with start_database("postgres", tls=False) as warehouse:
        addresses = {
            "shop.example.com": f"127.0.0.1:{db.port}",
            "warehouse.example.com": f"127.0.0.1:{warehouse.port}",
        }
        environment = make_environment(warehouse)
        run_console_page("warehouse.md", tmp_path, environment, db.run_sql, addresses)
