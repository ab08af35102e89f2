"""Builds small C programs as the test user, in its home."""

import shutil
from pathlib import Path

from harness import Host, Word

HERE = Path(__file__).parent


def compile_c(host: Host, output: str, source: Path | str, *options: Word) -> Path:
    """`source` is a file, or the program's text."""
    if isinstance(source, Path):
        copy = Path(shutil.copy(source, host.home))
    else:
        copy = host.write(f"{output}.c", source)
    host.run("cc", "-g", "-Wall", "-Wextra", "-Werror", "-o", output, copy, *options)
    return host.home / output


def jail(host: Host, *calls: str, verdict: str = "SECCOMP_RET_ERRNO|EPERM") -> Path:
    """A program that runs its arguments with these system calls filtered, as containers do."""
    rules = "".join(f"FILTER(SYS_{call})," for call in calls)
    return compile_c(host, "jail", HERE / "jail.c", f"-DRULES={rules}", f"-DVERDICT={verdict}")


def mock_libibverbs(host: Host, private_abi: int, *options: Word) -> Path:
    """Builds mock_libibverbs.c as release 99.1, and returns a program that lists its devices."""
    versions = host.write(
        "mock.map",
        f"IBVERBS_1.1 {{ ibv_*; }}; IBVERBS_PRIVATE_{private_abi} {{ verbs_*; _verbs_*; }};",
    )
    library = compile_c(
        host,
        "libibverbs.so.1.20.99.1",
        HERE / "mock_libibverbs.c",
        *("-shared", "-fPIC", f"-Wl,-soname,libibverbs.so.1,--version-script={versions}"),
        f"-DREGISTER_DRIVER=verbs_register_driver_{private_abi}",
        *options,
    )
    host.run("ln", "-s", library, "libibverbs.so.1")
    lister = "int ibv_show_drivers(void); int main(void) { return ibv_show_drivers(); }"
    return compile_c(host, "lister", lister, library, "-Wl,-rpath,$ORIGIN")
