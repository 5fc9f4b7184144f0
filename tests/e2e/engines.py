"""DuckDB and Spark from conda-forge, which read an export of Parquet. See docs/testing.md."""

import json
import os
import tempfile
from pathlib import Path
from typing import Callable
from unittest import SkipTest

from harness import ROOT, Row, run
from harness.runtimes import conda_environment

SQL = ROOT / "docs" / "fleet"
NAMES = ["duckdb", "spark"]

SPARK_DRIVER = """
import json, re, sys
from pyspark.sql import SparkSession

job = json.load(open(sys.argv[1]))
spark = SparkSession.builder.config(map={
    "spark.master": "local[1]", "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1", "spark.sql.shuffle.partitions": "1",
    "spark.local.dir": ".", "fleet": job["folder"]}).getOrCreate()
for statement in re.sub("(?m)^--.*", "", job["setup"]).split(";")[:-1]:
    spark.sql(statement)
json.dump([[row.asDict() for row in spark.sql(query).collect()] for query in job["queries"]],
          open(sys.argv[2], "w"), default=str)
"""


def duckdb_command() -> list[object]:
    """With the manual's tables, and never a download of an extension."""
    return [conda_environment("duckdb", "duckdb-cli") / "bin" / "duckdb", "-bail",
            "-init", "/dev/null", "-cmd",
            "SET autoinstall_known_extensions = false; SET threads = 1", "-cmd",
            f".read '{SQL / 'duckdb.sql'}'"]


def duckdb(folder: Path, *queries: str) -> list[list[Row]]:
    with tempfile.TemporaryDirectory() as scratch:
        answers = [Path(scratch, str(number)) for number in range(len(queries))]
        run(*duckdb_command(), "-c",
            "".join(f"COPY ({query.rstrip().rstrip(';')}) TO '{answer}' (FORMAT json, ARRAY);\n"
                    for query, answer in zip(queries, answers)), cwd=folder)
        return [json.loads(answer.read_text()) for answer in answers]


def spark(folder: Path, *queries: str) -> list[list[Row]]:
    home = conda_environment("spark", "pyspark", "openjdk=17")
    with tempfile.TemporaryDirectory() as scratch:
        job, answers = Path(scratch, "job.json"), Path(scratch, "answers.json")
        job.write_text(json.dumps({"folder": str(folder), "queries": queries,
                                   "setup": (SQL / "spark.sql").read_text()}))
        run(home / "bin" / "python", "-c", SPARK_DRIVER, job, answers, cwd=scratch, timeout=900,
            env={"JAVA_HOME": str(home / "lib" / "jvm"), "SPARK_LOCAL_IP": "127.0.0.1", "TZ": "UTC",
                 "PATH": f"{home}/bin:/usr/bin:/bin", "PYTHONPATH": "",
                 "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"})
        rows: list[list[Row]] = json.loads(answers.read_text())
        return rows


def engine(name: str) -> Callable[..., list[list[Row]]]:
    """It takes the export's folder and some queries, and gives the rows of each."""
    if name == "spark" and os.environ.get("PLATIO_SPARK") != "1":
        raise SkipTest("Spark is a large download: set PLATIO_SPARK=1")
    return {"duckdb": duckdb, "spark": spark}[name]
