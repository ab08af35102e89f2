"""A libibverbs with an unknown private interface gets no driver, and its user a reason."""

import json

import pytest

from compiler import mock_libibverbs

STRANGERS = {
    "an old version number": [33],
    "a new version number": [66],
    "a larger context": [57, "-DNEW_CONTEXT_WORDS=2"],
    "a smaller context": [57, "-DNEW_CONTEXT_WORDS=-1"],
    "a slot at the start": [57, "-DNEW_SLOT=0"],
    "a slot just before our last": [57, "-DNEW_SLOT=71"],
    "no ibv_qp_to_qp_ex": [57, "-DQP_FLAG_OFFSET=0"],
    "the QP's flag elsewhere": [57, "-DQP_FLAG_OFFSET=8"],
}


def test_the_mock_is_served_while_it_has_a_known_layout(host):
    result = host.run("ibemu", "run", "--", mock_libibverbs(host, 57))
    assert (result.stdout, result.stderr) == ("driver: ibemu\n", "")


@pytest.mark.parametrize("change", STRANGERS)
def test_an_unknown_layout_is_refused_once_and_by_name(host, change):
    program = mock_libibverbs(host, *STRANGERS[change])
    reason = (
        f"rdma-core 99.1 ({host.home}/libibverbs.so.1.20.99.1) has a provider interface that "
        "ibemu does not know; it serves rdma-core 34 to 65"
    )
    result = host.run("ibemu", "run", "--", program)
    assert (result.stdout, result.stderr) == ("driver: none\n", f"ibemu: {reason}\n")

    findings = json.loads(host.run("ibemu", "doctor", "--json", program, check=False).stdout)
    problems = [(f["cause"], f["summary"]) for f in findings["findings"] if f["level"] == "problem"]
    assert problems == [("unknown-abi", reason)]
