"""Programs under AddressSanitizer, Valgrind and gdb."""

import shutil

import pytest

from compiler import HERE, compile_c
from harness import EXAMPLES, LOOPBACK, free_port, is_listening
from rdma_cm import run_pair

ARRIVALS = "SEND arrived\nWRITE arrived\nREAD arrived\nFETCH_AND_ADD arrived\n"
# libibverbs's own lists point into their entries, which are "possibly lost" with any adapter.
LEAKS = ("--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite")
MEMCHECK = ("valgrind", "--quiet", "--error-exitcode=99", *LEAKS)
PAST_THE_END, NEVER_WRITTEN = 4096, 4000

pytestmark = pytest.mark.unsanitized("a process has room for only one such tool")


def build(host, *options):
    shutil.copy(EXAMPLES / "pair.h", host.home)
    return compile_c(host, "fresh_memory", HERE / "fresh_memory.c", *options, "-libverbs")


def run_over_the_fabric(host, *command, **options):
    """The result's standard error is the command's alone."""
    return host.run("ibemu", "run", "--quiet", "--expect-traffic", "--", *command, **options)


@pytest.mark.parametrize("flags", [[], ["-static-libasan"], ["-DOWN_ASAN_DEFAULTS"]], ids=str)
def test_asan_finds_the_programs_mistake_and_nothing_of_ours(host, two_adapters, flags):
    program = build(host, "-fsanitize=address,undefined", *flags)
    in_a_shell = ("sh", "-c", f'eval "$(ibemu env)"; {program}')
    for result in run_over_the_fabric(host, program), host.run(*in_a_shell):
        assert (result.stdout, result.stderr) == (ARRIVALS, "")

    own = {"ASAN_OPTIONS": "exitcode=77"}
    result = run_over_the_fabric(host, program, PAST_THE_END, env=own, check=False)
    assert result.status == 77
    assert "heap-buffer-overflow" in result.stderr


def test_asan_works_when_a_test_runner_replaces_its_options(host, two_adapters):
    program = build(host, "-fsanitize=address")
    result = run_over_the_fabric(host, "env", "ASAN_OPTIONS=detect_leaks=1", program)
    assert (result.stdout, result.stderr) == (ARRIVALS, "")


def test_nested_runs_add_to_the_users_asan_options_once(host):
    twice = ("ibemu", "run", "ibemu", "run", "printenv", "ASAN_OPTIONS")
    result = host.run(*twice, env={"ASAN_OPTIONS": "exitcode=77"})
    assert result.stdout == "verify_asan_link_order=0:exitcode=77\n"


def test_asan_sees_no_leak_in_a_program_that_uses_rdma_cm(host, fabric):
    """librdmacm never closes its devices."""
    for header in (EXAMPLES / "verbs").glob("*.h"):
        shutil.copy(header, host.home)
    source = EXAMPLES / "verbs/cm_echo.c"
    echo = compile_c(host, "echo", source, "-fsanitize=address", "-lrdmacm", "-libverbs")
    results = run_pair(fabric, [echo], [echo, LOOPBACK])
    assert [result.stderr for result in results] == ["", ""]


def test_memcheck_takes_what_arrived_for_defined_and_nothing_else(host, two_adapters):
    program = build(host)
    result = run_over_the_fabric(host, *MEMCHECK, program)
    assert (result.stdout, result.stderr) == (ARRIVALS, "")

    result = run_over_the_fabric(host, *MEMCHECK, program, NEVER_WRITTEN, check=False)
    assert result.status == 99
    assert result.stderr.count("depends on uninitialised value") == 1


def test_memcheck_is_silent_on_pingpong(fabric):
    results = fabric.run_pair(*MEMCHECK, "ibv_rc_pingpong", "-e", "-N", "-n", 20, packets=20)
    assert [result.stderr for result in results] == ["", ""]


def test_a_signal_that_comes_in_a_verb_is_handled_under_valgrind(host, two_adapters):
    source = """
        #include <signal.h>
        #include <sys/time.h>
        #include <infiniband/verbs.h>
        static volatile sig_atomic_t handled;
        static void count(int signal) { handled += signal == SIGALRM; }
        int main(void) {
          struct ibv_context* context = ibv_open_device(*ibv_get_device_list(NULL));
          struct ibv_cq* cq = ibv_create_cq(context, 1, NULL, NULL, 0);
          signal(SIGALRM, count);
          setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
          for (struct ibv_wc wc; handled < 10;) ibv_poll_cq(cq, 1, &wc);
          return 0;
        }
    """
    program = compile_c(host, "alarmed", source, "-libverbs")
    assert host.run("ibemu", "run", "--", "valgrind", "--quiet", program).stderr == ""


def test_memcheck_is_silent_on_rping(fabric):
    rping = (*MEMCHECK, "rping", "-V", "-C", 5, "-a", LOOPBACK)
    for result in run_pair(fabric, (*rping, "-s"), (*rping, "-c"), packets=5):
        assert "==" not in result.stderr


def test_gdb_stops_in_a_verb_calls_another_and_goes_on(fabric):
    port = free_port()
    pingpong = ("ibv_rc_pingpong", "-e", "-n", 50, "-p", port)
    steps = [
        *("set breakpoint pending on", "break ibv_get_cq_event", "ignore 1 10", "run"),
        *("info threads", "print (char*) ibv_wc_status_str(12)", "delete", "continue"),
    ]
    gdb = ("gdb", "-nx", "-batch", "-return-child-result", *(f"-ex={step}" for step in steps))
    with fabric.carrying("node2", "node1", 50):
        server = fabric.start("node1", *pingpong)
        server.wait_until(lambda: is_listening(port), "it listened")
        output = fabric.run("node2", *gdb, "--args", *pingpong, LOOPBACK).stdout
        server.wait()
    for text in ("hit Breakpoint 1", '"ibemu"', "retry counter exceeded", "50 iters in"):
        assert text in output
