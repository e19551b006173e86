"""Cases, harnesses, inputs and outputs, and the feedback on the public sample."""

import hashlib
import json

import pytest

from tests.support.sites.runner import verdicts
from tests.support.sites.summing import package, program

pytestmark = pytest.mark.slow
HARNESS = rb"""#include <stdio.h>
#include <stdlib.h>
extern const char *figure;
long add(long, long);
int main(int argc, char **argv) {
    FILE *in = fopen(argv[1], "r");
    long sum = 0, number;
    while (fscanf(in, "%ld", &number) == 1) sum = add(sum, number);
    printf("%ld\n", sum);
    return fputs(figure, fopen(getenv("GRIDCHALLENGE_CLOCK"), "w")) < 0;
}
"""


def lone(**sources):
    return {label: {"solve.c": source} for label, source in sources.items()}


def by_case(report):
    found = {}
    for one in report["rounds"]:
        found.setdefault(one["case"], []).append(one["verdict"])
    return found


def test_each_case_has_its_input_shape_and_limits_and_a_failure_hides_no_other(node):
    cases = [
        {"name": "narrow", "input": "3", "cpus": 1},
        {"name": "small", "input": "4", "memory_mb": 16},
        {"name": "wide", "input": "4", "cpus": 2},
    ]
    entries = lone(
        right=program(
            'sum += strcmp(getenv("FLAVOUR"), "$a b") || CPU_COUNT(&cpus) != atoi(getenv("OMP_NUM_THREADS"));'
        ),
        needs_two=program("sum += CPU_COUNT(&cpus) == 1;"),
        hungry=program("for (int at = 0; at < 10000; at++) *(volatile char *)malloc(4096) = 1;"),
    )
    result = node.judge(entries, rounds=2, **package(case=cases, environment={"FLAVOUR": "$a b"}))
    passed, reports = ["accepted"] * 2, result["entries"]
    assert (
        by_case(reports["right"])
        == by_case(result["reference"])
        == dict.fromkeys(("narrow", "small", "wide"), passed)
    )
    assert by_case(reports["needs_two"]) == {"narrow": ["wrong_answer"], "small": passed, "wide": passed}
    assert by_case(reports["hungry"]) == {"narrow": passed, "small": ["memory_limit"], "wide": passed}
    assert verdicts(result) == {"right": "accepted", "needs_two": "wrong_answer", "hungry": "memory_limit"}
    assert (
        reports["hungry"]["detail"]
        == "In round 1 of the case 'small', the program passed the memory limit of 16 MB."
    )
    assert len({one["input_sha256"] for one in reports["right"]["rounds"]}) == 4


def test_cases_have_their_own_numbers_of_processes(node):
    entry = program(
        'if (atoi(getenv("GRIDCHALLENGE_RANK"))) return 0;sum += atoi(getenv("GRIDCHALLENGE_SIZE")) != count;'
    )
    cases = [{"name": name, "input": name, "count": int(name)} for name in "13"]
    result = node.judge(lone(a=entry), **package(case=cases, shape={"type": "multiple", "count": 2}))
    assert by_case(result["entries"]["a"]) == {"1": ["accepted"], "3": ["accepted"]}


def test_validation_checks_every_case(node):
    cases = [{"name": "some", "input": "3"}, {"name": "none", "input": "0"}]
    assert node.judge({}, rounds=2, **package(case=cases[:1]))["reference"]["has_one_answer"] is False
    assert "same ranked input from two seeds" in node.fault({}, rounds=2, **package(case=cases))["message"]


def test_a_fault_of_the_reference_names_its_case(node):
    job = package({"reference.c": program("if (count == 3) abort();")}, case=[{"name": "few", "input": "3"}])
    assert node.fault({}, **job)["message"].endswith("on the input '3' in the case 'few'.")


def test_the_harness_builds_the_entry_and_its_figure_counts_if_it_is_possible(node):
    def kernel(figure, more=""):
        return (
            f'const char *figure = "{figure}"; long add(long a, long b) {{ return a + b; }} {more}'.encode()
        )

    figures = {
        "zero": "0",
        "negative": "-1",
        "missing": "",
        "nan": "nan",
        "twice": "1e-6 1e-6",
        "long": "999",
    }
    entries = {label: {"kernel.c": kernel(figure)} for label, figure in figures.items()}
    entries["right"] = {"kernel.c": kernel("0.000001234"), "Makefile": b"solve:\n\tfalse", "main.c": b"?"}
    entries["own_main"] = {"kernel.c": kernel("1e-6", 'int main() { return puts("3"); }')}
    files = {
        "harness/main.c": HARNESS,
        "harness/kernel.c": b"#error A stub",
        "harness/Makefile": b"solve: main.c kernel.c\n\t$(CC) -o solve main.c kernel.c\n",
        "reference.c": kernel("2e-6"),
    }
    harness = {"folder": "harness", "hand_in": ["kernel.c"], "build": ["make"]}
    job = package(files, harness=harness, score={"clock": "harness"}, inputs={"gate": ["1"]})
    result = node.judge(entries, **job)
    assert verdicts(result) == dict.fromkeys(figures, "crashed") | {
        "right": "accepted",
        "own_main": "build_failed",
    }
    (counted,), (reference,) = result["entries"]["right"]["rounds"], result["reference"]["rounds"]
    assert (counted["seconds"], reference["seconds"]) == (0.000001234, 0.000002)
    assert counted["process_seconds"] > counted["seconds"]
    assert result["entries"]["zero"]["detail"].startswith("In round 1")  # The gate lets it pass.
    assert "reported a time longer than it ran" in result["entries"]["long"]["detail"]
    assert "no positive number of seconds" in result["entries"]["missing"]["detail"]


@pytest.mark.parametrize("sandbox", [True, False])
def test_input_comes_on_stdin_and_output_goes_to_a_file(node, sandbox):
    def piped(more=""):
        return program(more, reads="stdin", writes='fopen(argv[1], "w")')

    entries = lone(
        right=piped('puts("chatter");'),
        large=piped("ftruncate(fileno(out), 20 << 20);"),
        too_large=piped("ftruncate(fileno(out), 40 << 20);"),
        prints=program(reads="stdin"),
    )
    settings = {"inputs": {"stdin": True, "output_file": "sum.txt"}, "limits": {"scratch_mb": 32}}
    result = node.judge(entries, sandbox=sandbox, **package({"reference.c": piped()}, **settings))
    assert verdicts(result) == {
        "right": "accepted",
        "large": "accepted",
        "too_large": "output_limit",
        "prints": "wrong_answer",
    }


def test_a_data_set_is_mounted_read_only_and_mapping_it_takes_no_memory(node):
    size = 64 << 20
    path = node.shell(
        f"path=$(mktemp -p $HOME); echo 7 8 >$path; truncate -s {size} $path; echo $path"
    ).strip()
    digest = hashlib.sha256(b"7 8\n".ljust(size, b"\0")).hexdigest()
    data = [{"name": "big", "sha256": digest, "size_mb": 64, "path": path, "answer": "big.answer"}]
    maps = f"""volatile char *all = mmap(0, {size}, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(in), 0);
        for (long at = 4096; at < {size}; at += 4096) sum += all[at]"""
    entries = lone(
        maps=program(f"{maps}; usleep(100000);"),
        copies=program(f"{maps} = 0; pause();"),  # Only a sample shows its copy, however late that comes.
        writes=program("sum += open(argv[1], O_RDWR) >= 0;"),
    )
    files = {"big.answer": b"15\n", "reference.c": program("abort();")}
    result = node.judge(
        entries, **package(files, data=data, case=[{"name": "big", "data": "big", "memory_mb": 32}])
    )
    assert verdicts(result) == {"maps": "accepted", "copies": "memory_limit", "writes": "accepted"}
    (counted,) = result["entries"]["maps"]["rounds"]
    assert (counted["page_cache"], counted["input_sha256"], result["reference"]["rounds"]) == (
        "warm",
        digest,
        [],
    )


@pytest.mark.parametrize(("stored", "status"), [(b"15\n", "done"), (b"16\n", "fault")])
def test_validation_compares_a_stored_answer_with_the_reference(node, stored, status):
    path = node.shell("path=$(mktemp -p $HOME); echo 7 8 >$path; echo $path").strip()
    digest = hashlib.sha256(b"7 8\n").hexdigest()
    data = [{"name": "fixed", "sha256": digest, "size_mb": 1, "path": path, "answer": "stored"}]
    job = package({"stored": stored}, data=data, case=[{"name": "fixed", "data": "fixed"}])
    result = node.attempt({}, rounds=2, **job)
    assert result["status"] == status
    assert ("doesn't give its stored answer" in str(result["fault"])) == (status == "fault")


def test_only_the_public_sample_shows_what_an_entry_printed_and_where_it_crashed(node):
    crash = b"""#include <stdlib.h>
        __attribute__((noinline)) void store(volatile int *place) {
            *place = 1;
        }
        int main(int argc, char **argv) { store((int *)getenv("UNSET")); return 0; }"""
    entries = lone(
        chatty=program('fprintf(stderr, "Read %ld numbers.", count); sum += count == 5;'),
        wrong=program("sum++;"),
        crashes=crash,
        loud=program('for (int at = 0; at < 9999; at++) fputs("noise ", stderr); fputs("The end.", stderr);'),
    )
    result = node.judge(entries, gives_feedback=True, **package())
    chatty, wrong, crashes, loud = (result["entries"][label] for label in entries)
    assert (chatty["verdict"], chatty["feedback"]["verdict"]) == ("wrong_answer", "accepted")
    assert (chatty["feedback"]["stdout"], chatty["feedback"]["stderr"]) == ("3\n", "Read 2 numbers.")
    assert "Read 5" not in json.dumps(result)
    assert json.dumps(result).count("The sum is") == 1
    assert (wrong["feedback"]["checker"], wrong["rounds"]) == ("The sum is 3.\n", [])
    assert wrong["detail"] == "On the public sample, the program gave a wrong answer."
    assert crashes["feedback"]["backtrace"].splitlines() == ["store at solve.c:3", "main at solve.c:5"]
    assert loud["feedback"]["stderr"].endswith("The end.")
    assert len(loud["feedback"]["stderr"]) < 17_000


def test_no_build_log_quotes_a_hidden_data_set_of_any_problem(node):
    folder = node.shell("folder=$(mktemp -d -p $HOME); echo 7 8 >$folder/set; echo $folder").strip()
    digest = hashlib.sha256(b"7 8\n").hexdigest()
    data = [{"name": "fixed", "sha256": digest, "size_mb": 1, "path": f"{folder}/set"}]
    job = package(data=data, case=[{"name": "fixed", "data": "fixed"}])
    entries = lone(quotes=f'#include "{folder}/set"\n'.encode())
    assert "isn't hidden" in node.fault(entries, extra_paths=[folder], **job)["message"]
    node.judge({}, **job)
    assert "isn't hidden" in node.fault(entries, extra_paths=[folder], **package())["message"]


def test_what_an_entry_does_to_its_files_or_prints_is_no_fault_of_the_site(node):
    def writing(more=""):
        return program(more, writes='fopen(argv[2], "w")')

    frame = 'fprintf(stderr, "gridchallenge-frame /a%%%s 0x1\\n", 0); abort();'
    entries = lone(
        closes=writing("chmod(argv[2], 0);"), nul=writing(frame % "c"), long=writing(frame % "0200000d")
    )
    job = package({"reference.c": writing()}, inputs={"output_file": "sum.txt"})
    result = node.judge(entries, gives_feedback=True, **job)
    assert verdicts(result) == {"closes": "accepted", "nul": "crashed", "long": "crashed"}
