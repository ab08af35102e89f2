"""Input that cannot be read or written as JSON gets a plain message, and none from a library."""

import os

import pytest


@pytest.mark.parametrize(
    "text", ["", "[]", '{"fabric": "lab"}', '{"fabric": "lab", "failures": [{"id": "one"}]}']
)
def test_a_damaged_file_of_failures(host, text):
    path = host.write("ibemu-failures.json", text)
    result = host.run("ibemu", "why", "--fabric", path.parent, check=False)
    assert (result.status, result.stdout) == (1, "")
    assert result.stderr == f"ibemu: {path} is damaged; remove it\n"


def test_an_image_whose_name_is_not_utf8(host):
    result = host.run("ibemu", "compose", "--image", os.fsdecode(b"a\xffb"), check=False)
    assert (result.status, result.stdout) == (1, "")
    assert result.stderr == "ibemu: 'a?b' is not UTF-8, so a Compose file cannot hold it\n"
