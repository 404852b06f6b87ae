import runpy
import sys
import traceback
from urllib.parse import quote

import pytest
import sqlalchemy as sa

import graphrec
from graphrec.errors import InputError, MissingExtraError
from graphrec.graph import Graph
from graphrec.io import ReadOptions, read_dataset
from graphrec.io.options import PASSWORD_VARIABLE
from graphrec.io.readers import sql
from tests.commands import run_command
from tests.io.helpers import dump_graph
from tests.io.postgres import run_postgres

PASSWORD = "s3cret@/word"
QUERIES = {
    "ratings_query": "SELECT * FROM reviews WHERE product_id NOT LIKE '%:hidden'",
    "trust_query": "SELECT a AS follower, b AS followee FROM follows",
    "items_query": "SELECT * FROM products",
}
STATEMENTS = [
    *(f"DROP TABLE IF EXISTS {name}" for name in ("reviews", "follows", "products")),
    "CREATE TABLE reviews (customer_id int, product_id text, stars numeric, created_at timestamp)",
    "INSERT INTO reviews VALUES (1, '007', 4, NULL), (1, 'x', 3, NULL),"
    " (2, 'x', 4.5, '1970-01-02 00:00:00')",
    "CREATE TABLE follows (a int, b int)",
    "INSERT INTO follows VALUES (1, 2)",
    "CREATE TABLE products (id text, name text, genres text)",
    "INSERT INTO products VALUES ('x', 'Heat', 'Crime|Drama')",
]


def execute_statements(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def read_graph(url, **options):
    return Graph.from_dataset(read_dataset(None, options=ReadOptions(source=url, **options)))


@pytest.fixture(scope="module")
def postgres_url():
    with run_postgres(PASSWORD) as port:
        yield f"postgresql://site:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.install)])
def url(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "BATCH_ROW_COUNT", 2)
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/site data.db"
        execute_statements(url, "PRAGMA journal_mode = WAL")
    else:
        url = request.getfixturevalue("postgres_url")
    execute_statements(url, *STATEMENTS)
    return url


def test_queries_follow_the_column_rules_of_files(url):
    assert dump_graph(read_graph(url, **QUERIES)) == [
        ["1", "2"],
        [("1", "007", 4, None), ("1", "x", 3, None), ("2", "x", 4.5, 86_400)],
        [("1", "2", 1)],
        [("007", None, ()), ("x", "Heat", ("Crime", "Drama"))],
    ]


def test_empty_result_is_an_empty_table(url):
    assert read_graph(url, ratings_query="SELECT * FROM reviews WHERE 1 = 0").n_ratings == 0


def test_bad_row_is_named(url):
    execute_statements(url, "INSERT INTO reviews VALUES (NULL, 'y', 1, NULL)")
    with pytest.raises(InputError, match="--ratings-query, row 4: the user is missing"):
        read_graph(url, **QUERIES)


@pytest.mark.parametrize(
    "query", ["DELETE FROM reviews RETURNING *", "SELECT 1; COMMIT; DELETE FROM reviews"]
)
def test_connection_is_read_only(url, query):
    with pytest.raises(InputError, match="--ratings-query"):
        read_graph(url, ratings_query=query)
    assert read_graph(url, **QUERIES).n_ratings == 3


def test_all_queries_see_one_snapshot(url, monkeypatch):
    read_query = sql._read_query

    def read_then_write(*arguments):
        table = read_query(*arguments)
        execute_statements(url, "INSERT INTO follows VALUES (2, 1)")
        return table

    monkeypatch.setattr(sql, "_read_query", read_then_write)
    assert read_graph(url, **QUERIES).n_trusts == 1
    assert read_graph(url, **QUERIES).n_trusts == 2


def test_query_that_fails_midway_raises(url):
    overflow = "abs(-9223372036854775806 - customer_id)"
    with pytest.raises(InputError, match=r"--ratings-query failed.*(overflow|out of range)"):
        read_graph(url, ratings_query=f"SELECT *, {overflow} AS total FROM reviews")


@pytest.mark.install
def test_password_comes_from_the_environment_and_stays_out_of_errors(postgres_url, monkeypatch):
    url = postgres_url.replace(f":{quote(PASSWORD, safe='')}", "")
    query = """SELECT 1 AS "user", ARRAY['x', 'y'] AS item"""
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    assert list(read_graph(url, ratings_query=query).items) == ["x", "y"]
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD + "x")
    with pytest.raises(InputError, match="authentication failed") as error:
        read_graph(url, ratings_query=query)
    assert PASSWORD not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("postgresql://site:s3cret", "not a database URL"),
        ("postgresql://site:a@s3cret@/db", "not a database URL"),
        ("nosuchdialect://site:s3cret@/db", "needs a driver for 'nosuchdialect'"),
        ("mysql+pymysql://site:s3cret@/db?unix_socket={}/absent", "the module 'pymysql'"),
        ("sqlite:///{}/absent.db", "does not exist"),
    ],
)
def test_bad_source_names_the_remedy_and_no_password(tmp_path, monkeypatch, source, cause):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    options = ReadOptions(source=source.format(tmp_path), ratings_query="SELECT 1")
    with pytest.raises(InputError, match=cause) as error:
        read_dataset(None, options=options)
    assert "s3cret" not in f"{error.value} {error.value.__context__} {options}"
    assert not list(tmp_path.iterdir())


def test_replace_syncs_neo4j_and_a_failed_query_deletes_nothing(url, empty_neo4j):
    with graphrec.connect() as database:
        database.load(source=url, **QUERIES)
        execute_statements(url, "DELETE FROM reviews WHERE product_id = '007'")
        database.load(source=url, replace=True, **QUERIES)
        expected = dump_graph(read_graph(url, **QUERIES))
        assert (database.graph.n_ratings, dump_graph(database.graph)) == (2, expected)
        with pytest.raises(InputError, match="--trust-query failed"):
            database.load(source=url, replace=True, **QUERIES | {"trust_query": "SELECT absent"})
        assert dump_graph(database.graph) == expected


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    with pytest.raises(MissingExtraError, match="'sql' extra"):
        runpy.run_path(sql.__file__)


@pytest.mark.parametrize("options", [{"source": "sqlite://"}, {"trust_query": "SELECT 1"}])
def test_source_and_query_need_each_other(options):
    with pytest.raises(InputError, match="needs"):
        ReadOptions(**options)


def test_evaluate_reads_training_data_from_sql_and_test_data_from_a_file(url, tmp_path):
    test_path = tmp_path / "test.csv"
    test_path.write_text("user,item,rating\n2,007,5\n")
    source_flags = ("--source", url, "--ratings-query", QUERIES["ratings_query"])
    result = run_command("evaluate", *source_flags, "--test", test_path, "-m", "popular")
    assert "popular" in result.stdout
