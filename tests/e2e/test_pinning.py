"""Regions keep their pages when allocators give them up, also beside tools that hook memory."""

import re
import shutil

import pytest

from compiler import HERE, compile_c, jail
from harness import EXAMPLES

REPORT = re.compile(
    r"registered memory was unmapped before it was accessed: "
    r"(.*) took the pages at 0x\w+ from the region of lkey 0x\w+"
)
# For each way of freed_memory.c, the call with which glibc drops the pages.
GLIBC_CALLS = {
    "munmap": "munmap()",
    "free": "munmap()",
    "realloc": "mremap()",
    "trim": "brk()",
    "arena": "madvise(MADV_DONTNEED)",
    "malloc_trim": "brk()",
    "stack": "madvise(MADV_DONTNEED)",
    "no_trim": None,
}

pytestmark = [
    pytest.mark.unsanitized("the programs choose their own allocators"),
    pytest.mark.usefixtures("two_adapters"),
]


def build(host, *options):
    shutil.copy(EXAMPLES / "pair.h", host.home)
    return compile_c(host, "freed_memory", HERE / "freed_memory.c", *options, "-libverbs")


def dropping_call(host, *command, **options):
    """Runs freed_memory.c. Returns the call that is reported, or None if the pages were kept."""
    result = host.run("ibemu", "run", "--expect-traffic", "--", *command, **options)
    calls = REPORT.findall(result.stderr)
    *reports, traffic = result.stderr.splitlines()
    assert "crossed the fabric" in traffic
    assert len(calls) == len(reports), result.stderr
    assert (result.stdout, len(calls)) in (("dropped\n", 1), ("kept\n", 0))
    return calls[0] if calls else None


def test_each_way_in_which_glibc_gives_up_pages(host):
    program = build(host)
    assert {way: dropping_call(host, program, way) for way in GLIBC_CALLS} == GLIBC_CALLS


def test_check_fails_only_if_dropped_pages_are_used(host):
    checked = ("ibemu", "run", "--check", build(host))

    used = host.run(*checked, "free", check=False)

    assert (used.status, used.stdout) == (1, "dropped\n")
    assert REPORT.search(used.stderr)
    assert host.run(*checked, "free", env={"LEAVE_UNUSED": "1"}).stderr == ""
    assert host.run(*checked, "no_trim").stderr == ""


def test_check_turns_an_unseen_unmap_into_an_error(host):
    result = host.run("ibemu", "run", "--check", build(host), "unseen", check=False)
    assert (result.status, result.stdout) == (1, "status 10\n")
    assert REPORT.findall(result.stderr) == ["an unknown call"]


def test_an_old_kernel_and_an_old_docker_are_enough(host):
    """Before Linux 6.11, /proc/PID/maps takes no ioctl."""
    program = build(host)
    jailed = jail(host, "ioctl", "membarrier", "process_vm_readv", "process_vm_writev")
    for way in ("free", "arena"):
        assert dropping_call(host, jailed, program, way) == GLIBC_CALLS[way]


@pytest.mark.parametrize("order", ["ucx-first", "ucx-last"])
def test_beside_the_memory_hooks_of_ucx(host, order):
    program = build(host)
    ways = ("free", "realloc", "trim", "arena", "no_trim")
    calls = {way: dropping_call(host, program, way, order) for way in ways}
    assert calls == {way: GLIBC_CALLS[way] for way in ways}


@pytest.mark.parametrize("is_linked", [True, False], ids=["linked", "preloaded"])
def test_beside_jemalloc(host, is_linked):
    program = build(host, *["-l:libjemalloc.so.2"] * is_linked)
    preload = {} if is_linked else {"LD_PRELOAD": "libjemalloc.so.2"}
    for settings, call in {
        "dirty_decay_ms:0,muzzy_decay_ms:0": "madvise(MADV_DONTNEED)",
        "dirty_decay_ms:0,muzzy_decay_ms:0,retain:false": "munmap()",
        "dirty_decay_ms:-1": None,
    }.items():
        environment = {**preload, "MALLOC_CONF": settings}
        assert dropping_call(host, program, "free", env=environment) == call


@pytest.mark.parametrize("flags", [[], ["-static-libasan"]], ids=["shared", "static"])
def test_beside_asan(host, flags):
    program = build(host, "-fsanitize=address", *flags)
    no_quarantine = {"ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"}
    assert dropping_call(host, program, "free") is None
    assert dropping_call(host, program, "free", env=no_quarantine) == "munmap()"
    assert dropping_call(host, program, "munmap") == "munmap()"


def test_under_gdb(host):
    steps = ("set breakpoint pending on", "break ibv_dereg_mr", "run", "delete", "continue")
    gdb = ("gdb", "-nx", "-batch", "-return-child-result", *(f"-ex={step}" for step in steps))
    result = host.run("ibemu", "run", "--", *gdb, "--args", build(host), "free")
    assert "hit Breakpoint 1" in result.stdout
    assert REPORT.findall(result.stderr) == ["munmap()"]


def test_under_valgrind(host):
    assert dropping_call(host, "valgrind", "--quiet", build(host), "munmap") == "munmap()"
