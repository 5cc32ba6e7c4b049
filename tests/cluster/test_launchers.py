"""An installed detshim under real Slurm, Open MPI, torchrun and loader workers. The GPU is the fake driver."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from installation import FAKES, JOB, REDIRECTED, InstalledTest, need

GOOD = "every kernel was deterministic"

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
{more}
"""


class OnLoopback(InstalledTest):
    """Runs on a host of its own that has only loopback, so nothing that listens can be reached from outside."""

    @classmethod
    def setUpClass(cls):
        need("unshare", "nsenter", "ip")
        super().setUpClass()
        # Slurm resolves no name on a host whose only address is 127.0.0.1.
        set_up = "hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && read -r _"
        host = subprocess.Popen(
            ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child", "bash", "-c", set_up],
            env=cls.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        # Its first process ends when its input does, and takes every daemon with it.
        cls.addClassCleanup(host.communicate)
        if host.stdout.readline() != b"up\n":
            raise unittest.SkipTest("namespaces need root")
        cls.wrapper = ["nsenter", f"--target={host.pid}", "--net", "--uts", "--mount"]
        cls.wrapper.append(f"--pid=/proc/{host.pid}/ns/pid_for_children")

    def check_two_ranks(self, folder):
        reports = [json.loads(path.read_text()) for path in (self.folder / folder).glob("*.json")]
        self.assertCountEqual([(each["rank"], each["launches"]) for each in reports], [("0", 1), ("1", 1)])
        self.assertIn(GOOD, self.shell(f"detshim report --ranks 2 {folder}/*.json"))


class WithSlurm(OnLoopback):
    more = ""

    @classmethod
    def setUpClass(cls):
        need("slurmctld", "slurmd", "srun")
        super().setUpClass()
        conf = cls.folder / "slurm.conf"
        conf.write_text(SLURM_CONF.format(folder=cls.folder, more=cls.more.format(prefix=cls.prefix)))
        cls.env["SLURM_CONF"] = str(conf)
        cls.shell(
            "mkdir state spool && slurmctld && slurmd || exit\n"
            "for _ in {1..100}; do [[ $(sinfo -ho %t) == idle ]] && exit; sleep 0.2; done; tail *.log; false"
        )


class SlurmJobs(WithSlurm):
    def sbatch(self, job, status):
        self.shell(f"sbatch --wait -n 2 -o out moved/share/detshim/slurm/sbatch.sh {job}", status)
        return (self.folder / "out").read_text()

    def test_srun(self):
        self.shell(f"srun -n 2 detshim run --report srun/%r.json -- {JOB}")
        self.check_two_ranks("srun")
        self.shell(f"srun detshim run --mode strict -- {JOB} name unknown call cuLaunchKernel", 86)

    def test_the_template_gives_one_verdict(self):
        self.assertRegex(self.sbatch(JOB, 0), f"(?s)\n2 processes.*\n{GOOD}")
        self.assertIn("\nruns can differ", self.sbatch(f"{JOB} name unknown call cuLaunchKernel", 1))
        one_escapes = f"sh -c '[ $SLURM_PROCID = 0 ] || unset LD_PRELOAD; exec {JOB}'"
        self.assertIn("ranks without a report: 1", self.sbatch(one_escapes, 1))

    def test_the_template_counts_the_ranks_of_a_launcher_in_each_task(self):
        (self.folder / "launch").write_text(
            "for rank in $((2 * SLURM_PROCID)) $((2 * SLURM_PROCID + 1)); do\n"
            f'  [ $rank = "$1" ] || RANK=$rank WORLD_SIZE=4 {JOB}\n'
            "done\n"
        )
        self.assertRegex(self.sbatch("sh launch", 0), f"(?s)\n4 processes.*\n{GOOD}")
        self.assertIn("ranks without a report: 3\n", self.sbatch("sh launch 3", 1))


class SlurmProlog(WithSlurm):
    more = "TaskProlog={prefix}/share/detshim/slurm/task-prolog.sh"

    def test_every_task_gets_it(self):
        self.shell(f"DETSHIM_REPORT=$PWD/prolog/%r.json srun -n 2 {JOB}")
        self.check_two_ranks("prolog")
        self.assertIn(REDIRECTED, self.shell(f"srun --export=NONE /usr/bin/{JOB}"))
        self.shell(f"sbatch --wait -o out --wrap '{JOB}; srun {JOB}'")
        self.assertEqual((self.folder / "out").read_text().count(REDIRECTED), 2)

    def test_a_job_without_cuda_hears_nothing_and_keeps_its_preloads(self):
        output = self.shell("LD_PRELOAD=libm.so.6 srun printenv LD_PRELOAD")
        self.assertEqual(output, f"libm.so.6:{self.prefix}/lib/libdetshim.so\n")

    def test_a_job_opts_out(self):
        self.assertEqual(self.shell("DETSHIM_MODE=off srun sh -c 'echo [$LD_PRELOAD]'"), "[]\n")
        self.shell("sbatch --wait -o out --wrap \"DETSHIM_MODE=off srun sh -c 'echo [\\$LD_PRELOAD]'\"")
        self.assertEqual((self.folder / "out").read_text(), "[]\n")

    def test_a_broken_installation_is_heard_of_and_stops_only_strict_jobs(self):
        self.shell("mv moved/lib moved/gone")
        self.addCleanup(self.shell, "mv moved/gone moved/lib")
        self.assertRegex(self.shell("srun echo ran"), "libdetshim.so is neither.*\n.*could not turn detshim on\nran")
        for mode in ["strict", "' STRICT'"]:
            self.assertNotIn("ran\n", self.shell(f"DETSHIM_MODE={mode} srun echo ran", 1))


class OpenMpi(OnLoopback):
    def test_each_rank_reports(self):
        need("mpirun")
        mpirun = "mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 2"
        self.shell(f"{mpirun} detshim run --report mpi/%r.json -- {JOB}")
        self.check_two_ranks("mpi")
        self.shell(f'eval "$(detshim env --report x/%r.json)"; {mpirun} -x LD_PRELOAD -x DETSHIM_REPORT {JOB}')
        self.check_two_ranks("x")


class Torchrun(OnLoopback):
    # Debian's torchrun cannot parse its own defaults for --redirects and --tee.
    start = "torchrun --nproc_per_node 2 --master_addr 127.0.0.1 --redirects 1 --tee 1"

    def test_each_rank_reports_and_the_agent_and_loader_workers_do_not(self):
        need("torchrun")
        rank = f"{os.path.dirname(__file__)}/rank.py {FAKES}"
        self.shell(f"detshim run --mode strict --report torch/%r.json -- {self.start} {rank}")
        self.check_two_ranks("torch")

    def test_a_script_can_turn_it_on_itself(self):
        need("torchrun")
        self.install_python_package()
        rank = (Path(__file__).parent / "rank.py").read_text()
        enable = "import detshim; detshim.enable(mode='strict', report='own/%r.json')"
        (self.folder / "own.py").write_text(f"{enable}\n{rank}")
        self.shell(f"{self.start} own.py {FAKES}")
        self.check_two_ranks("own")
