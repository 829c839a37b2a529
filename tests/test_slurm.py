"""A sweep on a real single-node Slurm that the test starts, on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from conftest import TINY, free_port, program, sets, unavailable, wait_for

import hsb_core as hsb
from hsb_core.runs.store import open_store
from hsb_core.sweeps import slurm as cluster
from hsb_core.sweeps.plan import plan

CONFIG = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=2
ReturnToService=2
NodeName={host} NodeAddr={address} CPUs=2 State=UNKNOWN
PartitionName=Main Nodes=ALL MaxTime=INFINITE State=UP
"""


def output(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout.split()


@pytest.fixture
def slurm(monkeypatch):
    munged, controller, node, _ = map(program, ("munged", "slurmctld", "slurmd", "sbatch"))
    address = socket.gethostbyname(socket.gethostname())  # where the daemons will listen
    if not address.startswith("127."):
        unavailable("this host's name does not resolve to loopback")
    root = Path(tempfile.mkdtemp(prefix="slurm"))  # a short path, for the socket
    root.chmod(0o755)
    for name in ("state", "spool"):
        (root / name).mkdir()
    (root / "key").write_bytes(os.urandom(64))
    (root / "key").chmod(0o600)
    values = {"host": socket.gethostname().split(".")[0], "user": getpass.getuser(), "root": root, "address": address}
    (root / "slurm.conf").write_text(CONFIG.format(controller=free_port(), node=free_port(), **values))
    monkeypatch.setenv("SLURM_CONF", str(root / "slurm.conf"))
    files = {"key-file": "key", "socket": "munge.socket", "pid-file": "munge.pid", "seed-file": "munge.seed"}
    daemons = [subprocess.Popen([munged, "--foreground", "--force", *(f"--{k}={root / v}" for k, v in files.items())])]
    try:
        wait_for((root / "munge.socket").exists, 20)
        daemons += [subprocess.Popen([daemon, "-D"]) for daemon in (controller, node)]
        wait_for(lambda: output("sinfo", "--noheader", "--format=%T") == ["idle"], 60)
        yield
        output("scancel", "--me")
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()
        shutil.rmtree(root)


def test_a_sweep_with_a_cancelled_and_a_preempted_job_ends_like_a_local_one(slurm, home, tmp_path):
    settings, csv = TINY | {"epochs": 150}, tmp_path / "slurm.csv"
    words = ["hsb", "sweep", "mnist-cifar", "--seeds", "0-1", *sets(settings), "--threads", "1", "--csv", str(csv)]
    words += ["--on", "slurm", "--partition", "Main", "--time", "0:10:00", "--device", "cpu", "--sbatch", "comment=a b"]
    first = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: list(home.glob("checkpoints/*-seed0.npz")))
        array = output("squeue", "--noheader", "--format=%F")[0]
        assert output("squeue", "--noheader", "--format=%k")[:2] == ["a", "b"]
        subprocess.run(["scancel", f"{array}_0"], check=True)
        wait_for(lambda: list(home.glob("checkpoints/*-seed1.npz")))
        subprocess.run(["scancel", "--signal=USR2", f"{array}_1"], check=True)  # what pre-emption sends first
        wait_for(lambda: output("squeue", "--noheader", "--format=%T", f"--jobs={array}_1") == ["PENDING"])
        subprocess.run(["scontrol", "update", f"JobId={array}_1", "StartTime=now"], check=True)
        errors = first.communicate(timeout=240)[1]
    finally:
        first.kill()
    assert first.returncode == 1
    assert "1 of 2 runs failed" in errors
    assert "was cancelled" in pd.read_csv(csv)["error"][0]
    assert "1 of 2 runs to do" in subprocess.run(words, capture_output=True, text=True, check=True, timeout=240).stderr
    assert all("resumed_after" in hsb.load(path).provenance for path in home.glob("results/*.npz"))
    local = hsb.sweep(
        "mnist-cifar", seeds=[0, 1], overrides=settings, threads=1, device="cpu", store=tmp_path / "local"
    )
    hsb.to_csv(local, tmp_path / "local.csv")
    assert csv.read_text() == (tmp_path / "local.csv").read_text()


@pytest.fixture
def played_slurm(tmp_path, monkeypatch):
    """Commands that keep the script and the environment, and run nothing. Returns a way to set squeue's answer."""

    def command(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    command("sbatch", f'cp "$1" {tmp_path}/script; env > {tmp_path}/env; echo Submitted batch job 7')
    for name in ("srun", "scancel", "sacct"):
        command(name, "true")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for name, seconds in {"POLL": 0.01, "FILE_DELAY": 0.1, "SILENCE": 0.1}.items():
        monkeypatch.setattr(cluster, name, seconds)
    return lambda text: command("squeue", text)


def test_what_is_submitted(played_slurm, tmp_path, monkeypatch):
    played_slurm("true")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    monkeypatch.setenv("SLURM_CONF", "mine")
    options = {"gpus": "a100:2", "qos": "Long", "constraint": "a|b", "sbatch": {"mail-type": "END", "exclusive": ""}}
    table = hsb.sweep("mnist-cifar", seeds=range(3), overrides=TINY, on="slurm", slurm=options)
    assert all("was cancelled" in error for error in table["error"])
    script, env = (tmp_path / "script").read_text(), (tmp_path / "env").read_text()
    for flag in ("gres=gpu:a100:2", "qos=Long", "constraint='a|b'", "mail-type=END", "exclusive\n", "array=0-1%"):
        assert f"#SBATCH --{flag}" in script
    assert ("wckey" in script, "SLURM_MEM" in env, "SLURM_CONF=mine" in env) == (False, False, True)
    assert os.environ["SLURM_MEM_PER_NODE"] == "1"


def test_a_failing_squeue_is_not_waited_for_without_end(played_slurm):
    played_slurm("exit 1")
    with pytest.raises(hsb.HSBError, match="squeue has failed"):
        hsb.sweep("mnist-cifar", overrides=TINY, on="slurm")


def test_a_result_that_shows_late_is_waited_for(played_slurm, monkeypatch):
    played_slurm("true")
    monkeypatch.setattr(cluster, "FILE_DELAY", 60)
    looks = [set, set, lambda: hsb.run("mnist-cifar", overrides=TINY) and set()]
    monkeypatch.setattr(cluster, "_queued", lambda: looks.pop(0)())
    assert hsb.sweep("mnist-cifar", overrides=TINY, on="slurm")["error"].tolist() == [""]


def test_a_job_with_several_tasks_does_them_all():
    jobs = plan("mnist-cifar", seeds=[0, 1], overrides=TINY)
    assert cluster._Job()([[job] for job in jobs], open_store(), "cpu", 1) == {}
    assert all(job.load(open_store()) for job in jobs)
