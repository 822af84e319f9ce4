import pytest
from fault_proxy import run_proxy
from processes import run_zipperd

import zipper_client


@pytest.fixture(scope="session", autouse=True)
def server(tmp_path_factory):
    """Starts the server that all tests share, and yields its address."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SERVER", "TOKEN", "TOKEN_FILE", "TLS", "TLS_CA", "TLS_CERT", "TLS_KEY"):
            patch.delenv(f"ZIPPER_{name}", raising=False)
        with run_zipperd(tmp_path_factory.mktemp("server")) as (address, _):
            patch.setenv("ZIPPER_SERVER", address)
            yield address


@pytest.fixture(scope="session")
def client(server):
    with zipper_client.connect(server) as client:
        yield client


@pytest.fixture
def create_table(client, request):
    """Returns a function that creates a table with the key `id`. It is dropped after the test."""
    names = []

    def create(schema, key="id", **options):
        name = f"{request.node.originalname}_{len(names)}"
        table = client.create_table(name, key=key, schema=schema, **options)
        names.append(name)
        return table

    yield create
    for name in names:
        client.drop_table(name)


@pytest.fixture
def users(create_table):
    """Key 1 moves from gz to sh on 2 January, when 3 is deleted and 4 inserted."""
    table = create_table({"id": "int", "city": "string"})
    rows = [{"id": 1, "city": "gz"}, {"id": 2, "city": None}, {"id": 3, "city": "bj"}]
    table.apply_rows(rows, date="2021-01-01")
    table.apply_rows(
        [{"id": 1, "city": "sh"}, {"id": 4, "city": "sz"}], [{"id": 3}], date="2021-01-02"
    )
    return table


@pytest.fixture
def proxy(server):
    with run_proxy(server) as proxy:
        yield proxy
