"""The benchmark's parsers, on what the tools have printed, and its arithmetic."""

import pytest

import report
from peers import parse_qperf, parse_ucx
from perftest import BANDWIDTHS, LATENCIES, MESSAGES, RATES, stream_sample
from programs import parse_megabytes
from rounds import Case, Comparison, summarise
from soft_roce import ipv4_gid_index

LATENCY_OUTPUT = """\
 #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]\
   99% percentile[usec]   99.9% percentile[usec]
 8       1000          4.80           2068.40      32.70    \t       60.80       \t213.32 \
\t\t1515.42 \t\t2068.40
"""
BANDWIDTH_OUTPUT = """\
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 65536      200              0.00               7.86   \t\t   0.014997
"""
UCX_OUTPUT = """\
iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr
20000,0.586,8.019,58.248,0.95,0.13,124701,17168
"""

CASE = Case(
    "ping",
    "Half a round trip.",
    {"mean": "us", "p99": "us"},
    dict.fromkeys(("lanes", "daemon", "tcp")),
    [
        Comparison("lanes", "tcp", at_most=0.2),
        Comparison("daemon", "tcp", at_most=0.2),
        Comparison("daemon", "lanes", "p99"),
        Comparison("daemon", None, "p99", at_least=30),
    ],
)
# The median of the ratios to TCP is 0.2, where the ratio of the medians would be 0.3.
ROUNDS = [
    {
        "lanes": {"mean": ours, "p99": 5 * ours},
        "daemon": {"mean": 2 * ours, "p99": 15 * ours},
        "tcp": {"mean": tcp},
    }
    for ours, tcp in ((1, 10), (3, 5), (8, 40))
]


def test_perftest_latency_columns():
    assert LATENCIES[0].parse(LATENCY_OUTPUT) == {"mean": 60.8, "median": 32.7, "p99": 1515.42}


def test_bandwidth_from_the_message_rate_agrees_with_perftests_gigabits():
    assert BANDWIDTHS[0].parse(BANDWIDTH_OUTPUT) == {"mean": pytest.approx(7.86 / 8, rel=1e-3)}


def test_message_rate_is_in_millions():
    assert stream_sample(2_500_000, 8, MESSAGES) == {"mean": pytest.approx(2.5)}


def test_output_for_another_size_is_refused():
    with pytest.raises(AssertionError, match="no single row"):
        RATES[0].parse(BANDWIDTH_OUTPUT)


@pytest.mark.parametrize(("effort", "iterations"), [(1, 1_000_000), (0.001, 992), (1e-9, 80)])
def test_effort_leaves_whole_lists(effort, iterations):
    assert RATES[0].with_effort(effort).iterations == iterations


def test_ucx_columns():
    row = parse_ucx(UCX_OUTPUT)
    assert (row["percentile_lat"], row["overall_lat"], row["overall_mr"]) == (0.586, 58.248, 17168)


def test_qperf_units():
    latency = parse_qperf("tcp_lat:\n    latency  =  10126.1 ns\nquit:\n")
    bandwidth = parse_qperf("tcp_bw:\n    bw  =  3653107712 bytes/sec\nquit:\n")
    assert (latency["mean"], bandwidth["mean"]) == pytest.approx((10.1261, 3.653107712))


def test_memory_takes_only_the_named_fields():
    rollup = "Rss:  9000 kB\nPss:  4000 kB\nPss_Anon:  1000 kB\nPss_Shmem:  500 kB\nSwapPss: 7 kB\n"
    assert parse_megabytes(rollup, "Pss") == 4.096
    assert parse_megabytes(rollup, "Pss_Anon|Pss_Shmem") == 1.536


def test_soft_roce_uses_the_ipv4_gid(tmp_path):
    gids = tmp_path / "ports/1/gids"
    gids.mkdir(parents=True)
    (gids / "0").write_text("fe80:0000:0000:0000:0000:00ff:fe00:0001\n")
    assert ipv4_gid_index(tmp_path) is None
    (gids / "1").write_text("0000:0000:0000:0000:0000:ffff:c000:0201\n")
    assert ipv4_gid_index(tmp_path) == 1


def test_ratios_are_taken_within_rounds():
    summary = summarise(CASE, ROUNDS)
    headline = {"unit": "us", "ibemu": 3, "tcp": 10}
    ratios = {"ratio": 0.2, "lowest_ratio": 0.1, "highest_ratio": 0.6}
    assert summary.items() >= (headline | ratios).items()
    assert summary["figures"]["daemon"] == {"mean": 6, "p99": 45}
    verdicts = [(each["value"], each["met"]) for each in summary["comparisons"]]
    assert verdicts == [(0.2, True), (0.4, False), (3, None), (45, True)]


def test_leaving_a_contender_out_drops_what_needs_it():
    summary = summarise(CASE.among(["daemon", "tcp"]), ROUNDS)
    assert [(c["ours"], c["peer"]) for c in summary["comparisons"]] == [
        ("daemon", "tcp"),
        ("daemon", None),
    ]
    assert not summary.keys() & {"ibemu", "ratio"}


def test_table_says_what_is_compared_and_whether_it_is_met():
    summary = summarise(CASE, ROUNDS)
    rows = [" ".join(row.split()) for row in report.table(CASE.name, summary).splitlines()]
    assert rows == [
        "ping",
        "Half a round trip.",
        "lanes mean 3.00 us p99 15.0 us",
        "daemon mean 6.00 us p99 45.0 us",
        "tcp mean 10.0 us",
        "lanes / tcp, mean / mean 0.200x (0.100 to 0.600) at most 0.2x met",
        "daemon / tcp, mean / mean 0.400x (0.200 to 1.20) at most 0.2x MISSED",
        "daemon / lanes, p99 / p99 3.00x (3.00 to 3.00)",
        "daemon, p99 45.0 us (15.0 to 120) at least 30 us met",
    ]
    assert report.tally([summary]) == "Targets met: 2. Missed: 1."
