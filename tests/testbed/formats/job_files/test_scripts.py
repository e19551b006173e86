"""Slurm and PBS scripts."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.formats.job_files import JobFileError, read_job
from testbed.schedulers.shapes import Shape


def read(text):
    return read_job(f"#!/bin/bash\n{text}\n".encode())


@pytest.mark.parametrize(
    "directives",
    [
        "#SBATCH --nodes=2 --ntasks-per-node=2  # Ann's\n#SBATCH -t 2\n#SBATCH --mem=1G\n##SBATCH -n 9",
        "#SBATCH -N2 -n 4 -c 2\n#SBATCH –time=0-0:2\n#SBATCH --mem-per-cpu 256",
        "#PBS -l nodes=2:fast:ppn=2,walltime=120\n#PBS -l mem=2gb -V",
        "#PBS -l select=2:ncpus=8:mpiprocs=2:mem=1gb\n#PBS -l walltime=00:02:00",
    ],
)
def test_a_script_as_people_write_it(directives):
    job = read(
        f"""{directives}
        set -e; module load gcc openmpi
        cd "$HOME/my work" && make -j $(nproc)
        report() {{ echo "$1 (at $(date))"; }}
        cat > notes <<END
        ./solve 'not this
        END
        case $USER in ann) echo hello;; esac
        size=512 options="-v  -q"
        export OMP_NUM_THREADS=2 PATH=$HOME/bin:$PATH
        ./prepare $size
        time TILE=8 mpirun --mca btl self,vader -x MODE=fast $HOME/bin/solve $options \\
            "${{size}} px" ${{1:-10}} '$HOME' 2>&1 | tee log
        export LATER=1
        exit
        ./solve"""
    )
    assert (job.shape, job.executable, job.wall_seconds, job.memory_mb) == (
        Shape("mpi", 4, 2),
        "solve",
        120,
        1024,
    )
    assert job.arguments == ("-v", "-q", "512 px", "10", "$HOME")
    assert job.environment == {"OMP_NUM_THREADS": "2", "TILE": "8", "MODE": "fast"}
    assert [
        word for word in ("module", "make", "prepare", "PATH", "--mca") if word not in str(job.notes)
    ] == []


@pytest.mark.parametrize(
    ("text", "shape", "arguments"),
    [
        ("#SBATCH -n 4\nsrun -n 2 --cpu-bind cores ./a 1", Shape("mpi", 2), "1"),
        ("#SBATCH -n 4\nsrun --mpi=none ./a", Shape("multiple", 4), ""),
        ("#SBATCH -N 2 -n 4\n./test $SLURM_NTASKS", Shape(), "4"),
        ("#SBATCH -c 8\nsrun python3 -u a.py $SLURM_CPUS_PER_TASK", Shape(), "8"),
        ("#SBATCH --nodes=2-4", Shape("mpi", 2, 2), ""),
        ("#SBATCH --array=0-8:4,11%2\n./a", Shape("multiple", 4), ""),
        ("#SBATCH -J a\npython --version\njava -Xmx1g -cp . Main 7", Shape("java"), "7"),
        ("#PBS -l nodes=2:ppn=4\nmpiexec -n 4 ./a", Shape("mpi", 4), ""),
        ("#PBS -l select=4:ncpus=1\nmpiexec ./a", Shape("mpi", 4), ""),
        ("#PBS -l select=4:ncpus=1\n#PBS -l place=scatter\nmpiexec ./a", Shape("mpi", 4, 4), ""),
        (
            "#PBS -l nodes=1:ppn=3\nn=`wc -l < $PBS_NODEFILE`\nmpirun -np $n -f $PBS_NODEFILE ./a",
            Shape("mpi", 3),
            "",
        ),
        ("#PBS -v N=5\nCMD=\"mpirun -np 2 ./a '$N' > out\"\neval $CMD", Shape("mpi", 2), "5"),
        ("mpiexec -n 2 solve", Shape("mpi", 2), ""),
    ],
)
def test_the_shape_is_what_the_script_starts(text, shape, arguments):
    job = read(text)
    assert (job.shape, " ".join(job.arguments)) == (shape, arguments)


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("5", 300),
        ("5:30", 330),
        ("1:00:05", 3605),
        ("2-3", 183_600),
        ("1-0:1:1", 86_461),
        ("UNLIMITED", None),
    ],
)
def test_slurm_times(time, seconds):
    assert read(f"#SBATCH --time={time}\n./a").wall_seconds == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("./a $DATA/x ${SIZE} $1", r"\$DATA, \$SIZE, \$1"),
        ("dir=$SCRATCH/x\n./a $dir", r"\$SCRATCH"),
        ("export DATA=$HOME/x\n./a", r"DATA on line 2 uses \$HOME"),
        ("./a $(nproc) `date`", r"\$\(nproc\), `date`"),
        ("./a $((2 * 3))", r"\$\(\(2 \* 3\)\)"),
        ("./a *.pbm ~/x {1..3}", r"\*.pbm, ~/x, \{1..3\}"),
        ("./a ${SLURM_ARRAY_TASK_ID:-0}", "GRIDCHALLENGE_RANK"),
        ("n=1\nif test -f x; then n=2; fi\n./a $n", r"\$n"),
        ("n=1\n[ -f x ] && n=2\n./a $n", r"\$n"),
        ("mpirun -np $N ./a", r"-np of mpirun on line 2 uses \$N"),
        ("$PROGRAM 1", r"\$PROGRAM"),
        ("for n in 1 2; do ./a; done", "inside a loop"),
        ("run() {\n./a\n}\nrun; run", "inside a function"),
        ("./a 1\n./a 2", "several programs: a on line 2, a on line 3"),
        ("cat x | ./a", "no standard input"),
        ("mpirun -n 1 ./a : -n 2 ./b", "one program"),
        ("mpirun --unheard-of 3 ./a", "--unheard-of of mpirun"),
        ("singularity exec a.sif ./a", "no container"),
        ("./a 'open", "line 2 is never closed"),
        ("#SBATCH --ntaks=4\n./a", "Did you mean --ntasks"),
        ("#SBATCH ntasks=4\n./a", "not an option of sbatch"),
        ("#SBATCH -n $N\n./a", r"\$N"),
        ("#SBATCH --export=ALL,SIZE\n./a", r"\$SIZE"),
        ("#SBATCH --gres=mps:50\n./a", "whole GPUs"),
        ("#SBATCH --gres=gpu:v100:-2\n./a", "number of GPUs"),
        ("#SBATCH -n 2 -a 1-3\nsrun ./a", "3 parallel jobs"),
        ("#PBS -l waltime=1\n./a", "Did you mean walltime"),
        ("#PBS -l select=1:ncpus=2+2:ncpus=4\n./a", "several kinds"),
        ("#SBATCH -n 2\n#PBS -l nodes=3\n./a", "both"),
        ("cd x\n#SBATCH -n 2\nsrun ./a", "comes after the command on line 2"),
        ("#$ -pe mpi 4\nmpirun ./a", "Grid Engine"),
        ("echo hello", "starts no program"),
        pytest.param("a=xx\n" + "a=$a$a\n" * 60 + "./a", "100,000 characters", id="doubling"),
        pytest.param("true\n" * 3000, "2,000 statements", id="long"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(JobFileError, match=cause):
        read(text)


PIECES = [
    "$a",
    "${a}",
    '"$a"',
    "$e",
    '"$e"',
    "''",
    "'$a \\'",
    '"\\$a\\x\'"',
    "\\ ",
    "\\\n",
    "x",
    " ",
    "#",
    "${e:-d f}",
    '"$"',
]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_the_arguments_are_those_that_bash_would_give(written):
    script = f"a=' p  q '\ne=\nsolve {written}\n"
    try:
        arguments = read(script).arguments
    except JobFileError as refusal:
        assert "not expanded" in str(refusal) or "never closed" in str(refusal)  # noqa: PT017
        return
    prints = 'solve() { for word; do printf "%s\\0" "$word"; done; }\n'
    printed = subprocess.run(["bash", "-c", prints + script], capture_output=True, text=True).stdout
    assert list(arguments) == printed.split("\0")[:-1]


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("#SBATCH --gres=gpu\n./a", 1),
        ("#SBATCH --gres=gpu:2080ti\n./a", 1),
        ("#SBATCH --gres=tmpfs:10G,gpu:v100:2\n./a", 2),
        ("#SBATCH --gres=gpu:0\n./a", 0),
        ("#SBATCH -N2 -G a100:4\nsrun ./a", 2),
        ("#SBATCH -N2 --gpus-per-node=3\nsrun ./a", 3),
        ("#SBATCH -N2 -n4 --gpus-per-task=1\nsrun ./a", 2),
        ("#SBATCH --gpus=4\nsrun --gpus=1 ./a", 1),
        ("#PBS -l select=2:ncpus=4:ngpus=2\nmpirun ./a", 2),
        ("#PBS -l nodes=2:ppn=4:gpus=1\nmpirun ./a", 1),
        ("#PBS -l ncpus=1,ngpus=1\n./a", 1),
        ("executable = a\nrequest_GPUs = 2\nrequire_gpus = Capability > 7\nqueue", 2),
    ],
)
def test_gpus_are_counted_for_each_node(text, gpus):
    assert read(text).shape.gpus == gpus


def test_a_type_of_gpu_gets_a_note():
    [note] = read("#SBATCH --gres=gpu:v100:2\n./a").notes
    assert note.startswith("The type of GPU in --gres on line 2 is not used")
