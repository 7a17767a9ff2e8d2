"""Jobs in Java and Scala, compiled and submitted as their authors would."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pyarrow
import pyarrow.parquet
import pytest

from tests.toolchain import ROOT, run

from .cluster import QUICK_START
from .support import JAR, JOBS, assert_close, classpath, features, javac, oracle

# So that `--packages` looks in this folder alone, and leaves the user's caches as they are.
IVY_SETTINGS = """<ivysettings>
  <settings defaultResolver="folder"/>
  <resolvers><ibiblio name="folder" m2compatible="true" root="{}"/></resolvers>
</ivysettings>"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maven")
    run("make", "deploy-spark", f"REPOSITORY={folder}", cwd=ROOT)
    return folder


def scalac(source, folder):
    command = ["java", *QUICK_START.split(), "-cp", classpath(), "scala.tools.nsc.Main", "-usejavacp"]
    subprocess.run([*command, "-Xfatal-warnings", "-d", folder, source], check=True)


def check_job(models, tmp_path, source, build, *options):
    (tmp_path / "classes").mkdir()
    build(JOBS / source, tmp_path / "classes")
    application = shutil.make_archive(tmp_path / "app", "zip", tmp_path / "classes")
    x = features(5)
    table = pyarrow.table({"first": x[:, 0], "rest": list(x[:, 1:])})
    pyarrow.parquet.write_table(table, tmp_path / "rows.parquet")

    command = [Path(os.environ["SPARK_HOME"]) / "bin/spark-submit", "--master", "local[1]", *options]
    command += ["--conf", "spark.ui.enabled=false", "--driver-java-options", QUICK_START]
    command += ["--class", Path(source).stem, Path(application).rename(tmp_path / "app.jar")]
    done = subprocess.run(
        [*command, models / "mlp.onnx", tmp_path / "rows.parquet"],
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert_close(rows, "score", oracle(models / "mlp.onnx", "y", x=x))


@pytest.mark.essential
def test_a_scala_job_runs_with_the_jar(models, tmp_path):
    check_job(models, tmp_path, "ScalaJob.scala", scalac, "--jars", JAR)


def test_a_java_job_runs_with_the_maven_artifact(models, tmp_path, repository):
    (version,) = (repository / "dev/ferrule" / JAR.stem).glob("[0-9]*")
    (tmp_path / "ivy.xml").write_text(IVY_SETTINGS.format(repository.as_uri()))
    options = ["--packages", f"dev.ferrule:{JAR.stem}:{version.name}"]
    options += ["--conf", f"spark.jars.ivySettings={tmp_path / 'ivy.xml'}"]
    options += ["--conf", f"spark.jars.ivy={tmp_path / 'ivy'}"]
    check_job(models, tmp_path, "JavaJob.java", javac, *options)


def dependencies(pom):
    """Those of a POM that must stand alone, and have all that Maven Central asks for."""
    project = ElementTree.fromstring(pom)
    assert project.find("{*}parent") is None and b"${" not in pom
    for part in ("groupId", "version", "name", "description", "url", "licenses", "developers", "scm"):
        assert project.find("{*}" + part) is not None
    return [name.text for name in project.findall(".//{*}dependency/{*}artifactId")]


@pytest.mark.parametrize("artifact", ["ferrule-spark", "ferrule-spark_2.12"])
def test_an_artifact_has_a_pom_that_stands_alone_and_sources_and_javadoc(repository, artifact):
    (pom,) = (repository / "dev/ferrule" / artifact).glob("*/*.pom")
    assert dependencies(pom.read_bytes()) == ["ferrule"]
    for kind, suffix in (("sources", "java"), ("javadoc", "html")):
        jar = pom.with_name(f"{pom.stem}-{kind}.jar")
        assert zipfile.Path(jar, f"dev/ferrule/spark/FerruleTransformer.{suffix}").exists()

    with zipfile.ZipFile(JAR.with_name(f"{artifact}.jar")) as whole:
        (embedded,) = (name for name in whole.namelist() if name.endswith("pom.xml"))
        assert dependencies(whole.read(embedded)) == []


@pytest.mark.essential
def test_the_wrong_jar_names_the_right_one(tmp_path):
    (wrong,) = set(JAR.parent.glob("ferrule-spark*.jar")) - {JAR}
    (tmp_path / "Wrong.java").write_text("""
        import dev.ferrule.spark.*;
        class Wrong {
          public static void main(String[] arguments) {
            Runnable load = () -> FerruleTransformer.load("saved");
            Runnable read = () -> new dev.ferrule.spark.lmdb.LmdbSource().inferSchema(null);
            for (Runnable use : new Runnable[] {FerruleTransformer::new, load, read}) {
              try { use.run(); } catch (IllegalStateException e) { System.out.println(e.getMessage()); }
            }
          }
        }""")
    command = ["java", *QUICK_START.split(), "-cp", classpath(wrong), tmp_path / "Wrong.java"]
    messages = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert [message.split("; ")[-1] for message in messages] == [f"use {JAR.name} instead"] * 3
