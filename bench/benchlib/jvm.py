"""A real JVM program to measure: the H2 database, from Debian's package."""

from pathlib import Path

from harness import Disk, run

from .workloads import Command, Workload

JAR = Path("/usr/share/java/h2.jar")
LOAD = """CREATE TABLE t(id INT PRIMARY KEY, x BINARY VARYING) AS
          SELECT x, SECURE_RAND(400) FROM SYSTEM_RANGE(1, 50000)"""
WORK = ["SELECT SUM(LENGTH(x)) FROM t", *(
    f"UPDATE t SET x = SECURE_RAND(400) WHERE id BETWEEN {100 * i} AND {100 * i + 99};"
    "CHECKPOINT SYNC" for i in range(300))]


class JarWorkload(Workload):
    def lack(self) -> str | None:
        return super().lack() if JAR.exists() else f"needs the package {self.package}"


def _prepare(disk: Disk) -> Command:
    shell: Command = ["java", "-cp", JAR, "org.h2.tools.Shell", "-url", f"jdbc:h2:{disk / 'db'}",
                      "-user", "sa", "-password", "", "-sql"]
    run(*shell, LOAD)
    return [*shell, ";".join(WORK)]


H2 = JarWorkload("h2", "H2 (Java), a scan and 300 synced updates", "java", "libh2-java", "db*",
                 _prepare)
