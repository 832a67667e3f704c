import json
import os
import pathlib
import socket
import subprocess
import sys

import pytest

TOY = pathlib.Path(__file__).with_name("toy_config.py")


class Trainer:
    """Starts real training processes on the CPU."""

    def __init__(self, cache):
        self.cache, self.processes = cache, []

    def environment(self, devices=1, **faults):
        return os.environ | {
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(devices),
            "JAX_COMPILATION_CACHE_DIR": str(self.cache),
            "XLA_FLAGS": "--xla_backend_optimization_level=0",
            **{name: str(value) for name, value in faults.items()},
        }

    def start(self, workdir, *flags, config=TOY, program=(sys.executable, "-m", "ephris_jax.train"), **settings):
        process = subprocess.Popen(
            [*program, f"--config={config}", f"--workdir={workdir}", *flags],
            env=self.environment(**settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.processes.append(process)
        return process

    def start_pair(self, workdir, *flags, first=None, second=None):
        cluster = [f"--coordinator=127.0.0.1:{self.free_port()}", "--num_processes=2", *flags]
        settings = enumerate((first, second))
        return [self.start(workdir, *cluster, f"--process_id={index}", **(own or {})) for index, own in settings]

    def run(self, workdir, *flags, status=0, **settings):
        return self.finish(self.start(workdir, *flags, **settings), status)

    @staticmethod
    def finish(process, status=0):
        output, _ = process.communicate()
        assert process.returncode == status and "Traceback" not in output, output
        return output

    @staticmethod
    def wait_for_pause(process):
        seen = []
        for line in process.stdout:
            if "paused" in line:
                return "".join(seen)
            seen.append(line)
        pytest.fail("".join(seen))

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    @staticmethod
    def metrics(folder):
        return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def trainer(tmp_path_factory):
    trainer = Trainer(tmp_path_factory.mktemp("xla"))
    yield trainer
    for process in trainer.processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def unbroken(trainer, tmp_path_factory):
    """The workdir of the toy's stage 1, run on one device without a break."""
    workdir = tmp_path_factory.mktemp("unbroken")
    trainer.run(workdir)
    return workdir
