"""node-postgres with pgvector-node, and JDBC with pgvector-java. Both programs print the same."""

import os
import shutil
import subprocess
from pathlib import Path

from scripts import debian
from scripts.cache import cached

HERE = Path(__file__).parent
EXPECTED = [
    "2 [1,2.5,0] [1,2.5,0] {1:1,2:2.5}/3",
    "1 [0,0,-3] [0,0,-3] {3:-3}/3",
    "[4,5,6]",
    "22000",
]


def require(program, package):
    if shutil.which(program) is None:
        debian.install(package)


def output(*command, env):
    return subprocess.check_output(command, env=env, text=True).splitlines()


def test_node_postgres(server, database):
    require("npm", "npm")
    packages = ["pg@8", "pgvector@0.2"]
    folder = cached(
        f"clients/{'+'.join(packages)}",
        lambda path: subprocess.run(["npm", "install", "--prefix", path, *packages], check=True),
    )
    env = server.environment() | {"PGDATABASE": database, "NODE_PATH": str(folder / "node_modules")}
    assert output("node", HERE / "client.js", env=env) == EXPECTED


def test_jdbc(server, database):
    require("javac", "default-jdk-headless")
    require("mvn", "maven")

    def download(path):
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={path}"]
        subprocess.run(
            ["mvn", "--batch-mode", "--quiet", "-f", HERE / "pom.xml", *goal], check=True
        )

    jars = cached("clients/jdbc", download)
    # The driver has no Unix sockets of its own, and the server listens on nothing else.
    url = (
        f"jdbc:postgresql://localhost/{database}?user=postgres&sslmode=disable"
        "&socketFactory=org.newsclub.net.unix.AFUNIXSocketFactory$FactoryArg"
        f"&socketFactoryArg={server.folder}/.s.PGSQL.{server.port}"
    )
    assert output("java", "-cp", f"{jars}/*", HERE / "Client.java", url, env=os.environ) == EXPECTED
