import pytest

from caliper_ci.github.workflow import SUMMARY_LIMIT_BYTES, annotation, append_summary, write_outputs


def read_outputs(path):
    """Read the file by the runner's rules."""
    outputs = {}
    lines = iter(path.read_bytes().decode().removesuffix("\n").split("\n"))
    for line in lines:
        name, delimiter = line.split("<<")
        outputs[name] = "\n".join(iter(lines.__next__, delimiter))
    return outputs


@pytest.mark.parametrize("value", ["3", "", "two\nlines ✅\n", "x\nEOF\nverdict=pass\nverdict<<EOF"])
def test_an_output_is_read_back_as_written(tmp_path, value):
    write_outputs(tmp_path / "out", {"verdict": "fail"})
    write_outputs(tmp_path / "out", {"text": value, "attempts": "16"})
    assert read_outputs(tmp_path / "out") == {"verdict": "fail", "text": value, "attempts": "16"}


def test_a_value_cannot_end_itself_with_an_earlier_delimiter(tmp_path):
    write_outputs(tmp_path / "first", {"text": "x"})
    earlier = (tmp_path / "first").read_text()
    write_outputs(tmp_path / "second", {"text": earlier})
    assert read_outputs(tmp_path / "second") == {"text": earlier}


def test_summaries_are_appended_on_lines_of_their_own(tmp_path):
    append_summary(tmp_path / "summary", "# One")
    append_summary(tmp_path / "summary", "caf\udce9\n")
    assert (tmp_path / "summary").read_text() == "# One\ncaf?\n"


@pytest.mark.parametrize("earlier", ["a", "ab", "abc"])
def test_a_long_summary_is_cut_between_characters_and_says_so(tmp_path, earlier):
    path = tmp_path / "summary"
    for markdown in (earlier, "✅" * SUMMARY_LIMIT_BYTES, "There is no room for this."):
        append_summary(path, markdown)
    assert SUMMARY_LIMIT_BYTES - 10 < path.stat().st_size < SUMMARY_LIMIT_BYTES
    assert path.read_text(encoding="utf-8").endswith("✅\n\n_Cut here: a job summary holds at most 1 MiB._\n")


def test_annotation_with_and_without_a_place():
    assert annotation("notice", "No skill changed") == "::notice::No skill changed"
    assert annotation("error", "Bad key", file="a.yaml", line=3) == "::error file=a.yaml,line=3::Bad key"


@pytest.mark.parametrize(
    ("message", "escaped"),
    [
        ("a\n::error::b", "a%0A::error::b"),
        ("a\r::error::b", "a%0D::error::b"),
        ("a%0A::error::b", "a%250A::error::b"),
        ("a ###[error]b", "a ### [error]b"),
        ("caf\udce9", "caf?"),
    ],
)
def test_a_message_cannot_forge_a_command(message, escaped):
    assert annotation("warning", message) == f"::warning::{escaped}"


def test_a_file_name_cannot_forge_a_property_or_a_command():
    printed = annotation("error", "m", file="a,title=b::c\n##[error]")
    assert printed == "::error file=a%2Ctitle=b%3A%3Ac%0A## [error]::m"
