"""Runs the commands and the README's examples from a built wheel, outside the checkout."""

import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    source = shutil.copytree(
        ROOT, folder / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "runs")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, source], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl")], check=True)
    shutil.move(source / "examples", folder)
    shutil.rmtree(source)
    return folder


def python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readmes_examples_run(folder):
    command = re.search(r"^python (-m ephris_jax.predict .*?)\n```", README, re.M | re.S)[1]
    python(folder, *command.replace("\\\n", "").split())
    code = re.search(r"```python\n(.*?)```", README, re.S)[1]
    checks = "import ephris_jax; print(ephris_jax.__file__); print(nodes.assign(own=departments).own.to_csv())"
    origin, *predictions = python(folder, "-c", code + checks).split("\n", 2)[::2]
    assert origin.startswith(str(folder / "site"))
    from_python = predictions[0].strip().splitlines()
    from_command = [",".join(line.split(",")[:2]) for line in (folder / "out.csv").read_text().splitlines()[1:]]
    assert sum(a == b for a, b in zip(from_python, from_command, strict=True)) > 0.9 * len(from_command)


def test_the_tutorial_runs(folder):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    assert "accuracy" in python(folder, "-c", "\n".join(blocks))


def test_the_transaction_log_becomes_a_ranked_list(folder):
    page = (ROOT / "docs/transactions.md").read_text()
    command = re.search(r"^python (-m ephris_jax.predict .*?)\n```", page, re.M | re.S)[1]
    precision = re.search(r"precision for 'mule' ([\d.]+)%", python(folder, *command.replace("\\\n", "").split()))
    assert float(precision[1]) > 30 and (folder / "accounts.html").exists()
    assert len(python(folder, "-c", re.search(r"```python\n(.*?)```", page, re.S)[1]).splitlines()) == 11


def test_eval_runs_offline_and_the_configs_are_in_the_wheel(folder):
    assert "digits" in python(folder, "-m", "ephris_jax.eval", "--seeds=1")
    assert (folder / "results" / "report.html").stat().st_size > 1000
    train = "--config=configs/stage2.py:tiny", "--max_minutes=0", "--workdir=w"
    assert "Stopped at step 0 of stage 1" in python(folder, "-m", "ephris_jax.train", *train)
