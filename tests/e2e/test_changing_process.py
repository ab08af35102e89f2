"""A process keeps its adapter when it clears its environment or gives up its privileges."""

import json
import os

import pytest

from compiler import HERE, compile_c
from harness import LOOPBACK, USER, free_port, is_alive, is_listening, log_in, wait_for

EVERYTHING = ("open", "use", "cm", "umad", "node")
AS_STRANGER = ("setpriv", "--reuid=4321", "--regid=4321", "--clear-groups")

needs_root = pytest.mark.skipif(USER is None, reason="only root can change its user")


@pytest.fixture(scope="module")
def host(installation):
    with log_in(installation) as host:
        host.home.chmod(0o755)
        (host.home / "empty").mkdir()
        libraries = ("-libverbs", "-lrdmacm", "-libumad")
        compile_c(host, "server", HERE / "changing_process.c", *libraries).chmod(0o755)
        yield host


@pytest.fixture(scope="module", autouse=True)
def fabric(host):
    """Its files must be readable through a pass, whatever the daemon's umask."""
    umask = os.umask(0o077)
    try:
        return host.up("star:3")
    finally:
        os.umask(umask)


def as_root(host, *command, check=True):
    """Runs the command on node2. Root may use any user's fabric, by its path."""
    on_node2 = ("ibemu", "run", "--fabric", host.runtime / "default", "--node", "node2", "--")
    return host.start(*on_node2, *command, user=0).wait(check)


@pytest.mark.parametrize("loss", ["clearenv", "unsetenv", "title"])
@pytest.mark.parametrize("before", [(), ("open",)])
def test_the_environment_may_go(fabric, loss, before):
    assert fabric.run("node2", "./server", *before, loss, *EVERYTHING).stdout == "node2\n"


def test_a_node_that_the_program_has_chosen_stays_too(fabric):
    steps = ("clearenv", "node", "IBEMU_NODE=node3", "node", "clearenv", "node")
    assert fabric.run("node2", "./server", *steps).stdout.split() == ["node2", "node3", "node3"]


@pytest.mark.parametrize("loss", ["clearenv", "title"])
def test_the_memlock_limit_stays_too(host, loss):
    one_page = ("ibemu", "run", "--memlock", str(os.sysconf("SC_PAGESIZE")), "--")
    steps = ("./server", loss, "open", "register", "node", "register")
    result = host.run(*one_page, *steps, check=False)
    assert result.stdout == "node1\n", "the first region must fit"
    assert "register: Cannot allocate memory" in result.stderr, result


def test_the_run_still_checks_its_program(host):
    steps = ("./server", "clearenv", "open", "use")
    result = host.run("ibemu", "run", "--check", "--", *steps, check=False)
    assert (result.status, "never destroyed" in result.stderr) == (1, True), result


@pytest.mark.parametrize(
    "variables", [("IBEMU_FABRIC=run/default",), ("IBEMU_FABRIC=default", "IBEMU_RUNTIME_DIR=run")]
)
def test_a_relative_path_survives_chdir(fabric, variables):
    result = fabric.run("node2", "env", *variables, "./server", "chdir", "clearenv", *EVERYTHING)
    assert result.stdout == "node2\n"


@pytest.mark.unsanitized("an empty environment does not preload the sanitizer's runtime")
@pytest.mark.parametrize(
    "way", ["execve", "execvpe", "execle", "fexecve", "posix_spawn", "execv", "execlp"]
)
def test_a_program_that_starts_with_an_empty_environment_has_the_adapter(fabric, way):
    assert fabric.run("node2", "./server", way).stdout == "node2\n"


@pytest.mark.unsanitized("an empty environment does not preload the sanitizer's runtime")
def test_such_a_program_sees_only_the_environment_that_it_was_given(fabric):
    given = ["A=1", "LD_PRELOAD=libm.so.6", "IBEMU_NODE=node3"]
    assert fabric.run("node2", "env", "-i", *given, "env").stdout.split() == given
    script = "./server node; true"
    assert fabric.run("node2", "env", "-i", *given, "bash", "-c", script).stdout == "node3\n"


@pytest.mark.unsanitized("an empty environment does not preload the sanitizer's runtime")
def test_a_long_list_of_preloads_stays_whole(fabric):
    preloads = "LD_PRELOAD=" + ":".join(["libm.so.6"] * 1000)
    result = fabric.run("node2", "env", "-i", preloads, "./server", "node")
    assert (result.stdout, result.stderr) == ("node2\n", "")


@pytest.mark.unsanitized("an empty environment does not preload the sanitizer's runtime")
def test_a_handler_on_a_small_stack_can_start_a_program(host, fabric):
    source = """
        #include <signal.h>
        #include <sys/mman.h>
        #include <unistd.h>
        static void start(int number) {
          if (number == SIGUSR1) execve("./server", (char*[]){"server", "node", NULL}, NULL);
        }
        int main(void) {
          const size_t guard = 1 << 16, size = 8192;
          char* memory = mmap(NULL, 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(memory + guard, size, PROT_READ | PROT_WRITE);
          sigaltstack(&(stack_t){.ss_sp = memory + guard, .ss_size = size}, NULL);
          const struct sigaction action = {.sa_handler = start, .sa_flags = SA_ONSTACK};
          sigaction(SIGUSR1, &action, NULL);
          raise(SIGUSR1);
          return 1;
        }
    """
    compile_c(host, "handler", source, "-Wl,-z,now")
    assert fabric.run("node2", "./handler").stdout == "node2\n"


def test_a_program_may_have_an_execvpe_of_its_own(host, fabric):
    source = """
        #include <unistd.h>
        extern char** environ;
        int execvpe(const char* file, char* const words[], char* const environment[]) {
          environ = (char**)environment;
          return execvp(file, words);
        }
        int main(void) { return execvpe("./server", (char*[]){"server", "node", NULL}, environ); }
    """
    compile_c(host, "portable", source)
    assert fabric.run("node2", "./portable").stdout == "node2\n"


def test_removing_only_the_library_still_leaves_the_fabric(fabric):
    maps = fabric.run("node2", "env", "-u", "LD_PRELOAD", "cat", "/proc/self/maps").stdout
    assert "libibemu" not in maps


@needs_root
@pytest.mark.parametrize(
    "steps",
    [
        "setuid",
        "seteuid",
        "setreuid",
        "setresuid",
        "open setuid use",
        "open fork setuid use",
        "open setuid fork use",
        "clearenv fork setuid close",
        "raw-close setuid",
    ],
)
def test_the_user_may_change(host, steps):
    assert as_root(host, "./server", *steps.split(), *EVERYTHING).stdout == "node2\n"


@needs_root
@pytest.mark.unsanitized("the program replaces malloc")
def test_only_the_first_change_of_user_allocates(host):
    source = """
        #include <stdio.h>
        #include <unistd.h>
        void* __libc_malloc(size_t size);
        static volatile int allocations;
        void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
        int main(void) {
          if (seteuid(4321)) return 1;
          allocations = 0;
          if (seteuid(0) || seteuid(4322)) return 1;
          printf("%d", allocations);
        }
    """
    compile_c(host, "switcher", source)
    assert as_root(host, "./switcher").stdout == "0"


@needs_root
def test_a_fabrics_name_survives_a_change_of_user(host):
    script = "IBEMU_FABRIC=named ./server setuid " + " ".join(EVERYTHING)
    run = host.start(
        *("ibemu", "run", "--fabric", "named", "--", "sh", "-c", script),
        env={"IBEMU_RUNTIME_DIR": str(host.home / "roots")},
        user=0,
    )
    assert run.wait().stdout == "node1\n"


@needs_root
@pytest.mark.unsanitized("the sanitizer's runtime needs /proc")
def test_an_open_device_works_in_an_empty_root_directory(host):
    as_root(host, "./server", "open", "cm", "chroot", "cm", "setuid", "use", "fork", "use")


@needs_root
def test_an_rdma_cm_channel_is_refused_to_the_new_user(host):
    result = as_root(host, "./server", "cm", "setuid", "cm", check=False)
    assert "cm: Permission denied" in result.stderr, result


@needs_root
def test_a_stock_program_works_behind_setpriv(host, fabric):
    port = free_port()
    server = fabric.start("node1", "ibv_rc_pingpong", "-n", 50, "-p", port)
    server.wait_until(lambda: is_listening(port), "it listened")
    with fabric.carrying("node2", "node1", 50):
        as_root(host, *AS_STRANGER, "ibv_rc_pingpong", "-n", 50, "-p", port, LOOPBACK)
        server.wait()


@needs_root
def test_the_same_user_is_refused_without_a_pass(host):
    result = as_root(host, "./server", "setuid", "raw-close", "open", check=False)
    assert (result.status, "Permission denied" in result.stderr) == (1, True)
    result = as_root(host, *AS_STRANGER, "ibemu", "status", check=False)
    assert (result.status, "Permission denied" in result.stderr) == (1, True)


@needs_root
def test_a_pass_keeps_no_fabric_alive(host):
    holder = f"{' '.join(AS_STRANGER)} sh -c 'sleep infinity &'"
    run = host.start(
        *("ibemu", "run", "--topology", "star:2", "sh", "-c", f"{holder}; ibemu status --json"),
        env={"IBEMU_RUNTIME_DIR": str(host.home / "roots")},
        user=0,
    )
    daemon = json.loads(run.wait().stdout)["fabric"]["pid"]
    wait_for(lambda: not is_alive(daemon), "the daemon to end")
