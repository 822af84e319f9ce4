import pytest
from processes import run_zipperd

pytest.register_assert_rewrite("helpers", "duckdb_comparison")


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    """Starts a server for each test module, and yields its address."""
    with (
        run_zipperd(tmp_path_factory.mktemp("server")) as (address, _),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("ZIPPER_SERVER", address)
        yield address
