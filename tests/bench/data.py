"""The benchmark's tables and files. DuckDB generates them from a seed."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path

from measure import run_duckdb

CITIES = "Beijing Shanghai Guangzhou Shenzhen Chengdu Hangzhou Wuhan Nanjing Tianjin Suzhou Xiamen"
SYLLABLES = (
    "an bao chang chun da dong feng fu guang hai he hua jian jin kang lin long min nan ning ping "
    "qing ren shan sheng tai tian wen xi xin yang yong yuan zhong"
)
HANZI = "安 宝 长 春 大 东 丰 福 光 海 和 华 建 金 康 林 龙 民 南 宁 平 青 人 山 盛 泰 天 文 西 新"


def format_day(day_offset: int) -> str:
    return str(datetime.date(2021, 1, 1) + datetime.timedelta(days=day_offset))


def make_choice_sql(words: str, random_sql: str) -> str:
    """Returns SQL that selects one of the space-separated `words` by `random_sql`."""
    return f"{words.split()}[1 + ({random_sql} % {len(words.split())})::BIGINT]"


def make_random_sql(salt: int, *parts: str) -> str:
    """Returns SQL for a random number derived from the seed, key index `i`, `parts` and `salt`."""
    return f"hash(hash(getvariable('seed'), i, {', '.join((*parts, str(salt)))}))"


def make_value_columns(words: str = SYLLABLES) -> dict[str, str]:
    """Returns the non-key columns. `v` is the version index, which determines addr and tier."""
    street = " || ".join(make_choice_sql(words, make_random_sql(salt, "v")) for salt in (4, 5))
    nickname = " || ".join(make_choice_sql(words, make_random_sql(salt)) for salt in (2, 8))
    city = make_choice_sql(CITIES, make_random_sql(7, "v"))
    return {
        "phone": f"(13000000000 + {make_random_sql(1)} % 6000000000)::VARCHAR",
        "nick": f"{nickname} || {make_random_sql(9)} % 100",
        "gender:int": f"{make_random_sql(3)} % 2",
        "addr": f"concat('Room ', 100 + {make_random_sql(10, 'v')} % 900, ', ', "
        f"1 + {make_random_sql(6, 'v')} % 999, ' ', {street}, ' Rd, ', {city})",
        "tier:int": f"({make_random_sql(11)} + v) % 5",
    }


def make_select_list(columns: dict[str, str]) -> str:
    return ", ".join(f"{sql} AS {column.split(':')[0]}" for column, sql in columns.items())


def make_hash_sql(length: int, salt: int, *parts: str) -> str:
    """Returns SQL for `length` random hexadecimal digits, at most 32."""
    return f"left(md5({make_random_sql(salt, *parts)}::VARCHAR), {length})"


@dataclass
class TableShape:
    """A table's columns, as NAME[:TYPE] and the SQL that generates each from `i` and `v`."""

    name: str = "users"
    key: dict[str, str] = field(default_factory=lambda: {"userid": "printf('u%09d', i)"})
    value_columns: dict[str, str] = field(default_factory=make_value_columns)
    grain: str = "day"
    key_count_divisor: int = 1  # The key count is divided by this.

    @property
    def key_names(self) -> list[str]:
        return [column.split(":")[0] for column in self.key]

    @property
    def value_names(self) -> list[str]:
        return [column.split(":")[0] for column in self.value_columns]

    @property
    def sql_types(self) -> dict[str, str]:
        return {
            column.split(":")[0]: "BIGINT" if column.endswith(":int") else "VARCHAR"
            for column in self.key | self.value_columns
        }

    @property
    def time_type(self) -> str:
        return "DATE" if self.grain == "day" else "TIMESTAMP"

    def format_time(self, day_offset: int) -> str:
        return format_day(day_offset) + (" 03:00:00" if self.grain == "timestamp" else "")


OTHER_SHAPES = [
    TableShape("integer_keys", key={"id:int": "i * 7"}),
    TableShape("uuid_keys", key={"id": "md5(i::VARCHAR)::UUID"}),
    TableShape(
        "three_column_keys",
        key={"source": make_choice_sql(CITIES, "i"), "shop:int": "i % 1009", "item": "'sku-' || i"},
    ),
    TableShape(
        "hundred_columns",
        value_columns=make_value_columns()
        | {f"n{n}:int": f"{make_random_sql(100 + n)} % 1000" for n in range(47)}
        | {f"s{n}": make_choice_sql(SYLLABLES, make_random_sql(200 + n)) for n in range(47)},
        key_count_divisor=10,
    ),
    TableShape("chinese_text", value_columns=make_value_columns(HANZI)),
    TableShape("timestamp_grain", grain="timestamp"),
    TableShape(
        "hashes",
        key={"id": "md5(i::VARCHAR)"},
        value_columns=make_value_columns()
        | {
            "phone": make_hash_sql(16, 1),
            "nick": make_hash_sql(16, 2),
            "addr": make_hash_sql(32, 4, "v"),
        },
    ),
]


class InputFiles:
    """Generates each input file on first use, and caches it for later runs."""

    def __init__(self, directory: Path, shape: TableShape, key_count: int, seed: int) -> None:
        self.shape, self.key_count, self.seed = shape, key_count, seed
        self.directory = directory / f"{shape.name}-{key_count}-{seed}"
        self.directory.mkdir(parents=True, exist_ok=True)
        self.updates_per_delta = key_count * 8 // 1000
        self.inserts_per_delta = key_count * 2 // 1000

    def get_first_load(self) -> Path:
        return self.write_rows("first", f"SELECT range AS i, 0 AS v FROM range({self.key_count})")

    def get_delta(self, delta_number: int) -> Path:
        begin = self.key_count + (delta_number - 1) * self.inserts_per_delta
        inserts_sql = (
            f"SELECT range, {delta_number} FROM range({begin}, {begin + self.inserts_per_delta})"
        )
        return self.write_rows(
            f"delta{delta_number}",
            f"{self.make_sample_sql(self.updates_per_delta, delta_number)} UNION ALL {inserts_sql}",
        )

    def get_changes(self, count: int, version: int) -> Path:
        return self.write_rows(f"changes{count}-{version}", self.make_sample_sql(count, version))

    def get_snapshot(self, delta_count: int) -> Path:
        """Returns the table after `delta_count` deltas, with 3% changed and 0.1% deleted."""
        versions = " UNION ALL ".join(
            self.make_sample_sql(self.updates_per_delta, n) for n in range(1, delta_count + 1)
        )
        initial_version = (
            f"greatest(0, (i - {self.key_count}) // {self.inserts_per_delta} + 1) "
            f"* (i >= {self.key_count})::INT"
        )
        version = f"if({make_random_sql(20)} % 100 < 3, 999, coalesce(v, {initial_version}))"
        return self.write_rows(
            f"snapshot{delta_count}",
            f"SELECT i, {version}::INT AS v "
            f"FROM range({self.key_count + delta_count * self.inserts_per_delta}) r(i) "
            f"LEFT JOIN (SELECT i, max(v) AS v FROM ({versions}) GROUP BY i) USING (i) "
            f"WHERE {make_random_sql(21)} % 1000 > 0",
        )

    def get_facts(self, day_count: int) -> Path:
        """Returns a tenth as many facts as keys, each with a random key and `ordered_at`."""
        key_index = f"({make_random_sql(30)} % {self.key_count})::BIGINT"
        time_sql = (
            f"({self.shape.time_type} '{self.shape.format_time(0)}' "
            f"+ to_days(({make_random_sql(31)} % {day_count})::INT))::{self.shape.time_type}"
        )
        source = f"SELECT {key_index}, {time_sql} FROM range({self.key_count // 10}) r(i)"
        return self.write_query_result(
            f"facts{day_count}",
            f"SELECT {make_select_list(self.shape.key)}, ordered_at "
            f"FROM ({source}) f(i, ordered_at)",
        )

    def make_sample_sql(self, count: int, version: int) -> str:
        """Returns SQL that picks one key from each of `count` equal ranges, so none repeats."""
        range_size = self.key_count // count
        offset = f"({make_random_sql(40, str(version))} % {range_size})::BIGINT"
        return f"SELECT i * {range_size} + {offset} AS i, {version} AS v FROM range({count}) r(i)"

    def write_rows(self, name: str, source: str) -> Path:
        select_list = make_select_list(self.shape.key | self.shape.value_columns)
        shuffled = f"SELECT i, v::INT AS v FROM ({source}) ORDER BY {make_random_sql(50, 'v')}"
        return self.write_query_result(name, f"SELECT {select_list} FROM ({shuffled})")

    def write_query_result(self, name: str, query: str) -> Path:
        path = self.directory / f"{name}.tsv"
        if not path.exists():
            temp_path = path.with_suffix(".new")
            run_duckdb(
                None, f"SET VARIABLE seed = {self.seed}; COPY ({query}) TO '{temp_path}' (SEP '\t')"
            )
            temp_path.rename(path)
        return path
