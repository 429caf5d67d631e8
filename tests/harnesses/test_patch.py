import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedfsm.errors import InputError
from seedfsm.harnesses.patch import MAX_FILES, parse_patch

KINDS = ["Add File", "Update File", "Delete File", "Move to"]
names = st.text(st.characters(exclude_categories=["Cc", "Cs", "Zs", "Zl", "Zp"]), min_size=1)
lines = st.one_of(
    st.text(),
    st.sampled_from(["*** Begin Patch", "*** End Patch", "*** End of File", "@@", "", "+", "-"]),
    st.builds(
        "{}*** {}: {}".format, st.sampled_from(["", " ", "\t"]), st.sampled_from(KINDS), names
    ),
)


def paths(*lines):
    return [change.path for change in parse_patch("\n".join(lines))]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["*** Update File: a", "*** Move to: b", "@@", "-x", "*** Delete File: c"],
            ["a", "b", "c"],
        ),
        (["\ufeff*** Add File: a\r", "+x\r", "\xa0 *** Add File: b \t\r"], ["a", "b"]),
        (["<<'EOF'", "*** Begin Patch", "*** Add File:  a b", "*** End Patch", "EOF"], [" a b"]),
        (["*** Add File: a", "+*** Add File: b", "+x\u2028*** Add File: c"], ["a"]),
        (["*** Update File: a", "@@", " *** Add File: context", "-*** Add File: b"], ["a"]),
        (["*** Update File: a", "-x", "*** End of File", " *** Add File: b"], ["a", "b"]),
        (["*** Add File: CLAUDE.md\x1c"], ["CLAUDE.md\x1c"]),
    ],
)
def test_the_files_that_a_patch_writes(lines, expected):
    assert paths(*lines) == expected


def test_the_new_text():
    patch = "*** Update File: a\n*** Move to: b\n@@\n one\n-two\n+2\n@@ x\n-four\n\n*** End Patch"
    removed, written = parse_patch(patch)
    assert removed.result("one\n") is None
    assert (written.source, written.result("one\ntwo\nthree\nfour\n")) == ("a", "one\n2\nthree\n")


def test_errors_name_their_cause():
    with pytest.raises(InputError, match="names no file"):
        paths("--- a", "+++ b")
    with pytest.raises(InputError, match="limited to 2,000 files"):
        paths(*["*** Delete File: a"] * (MAX_FILES + 1))


@settings(deadline=None)
@given(st.lists(lines), st.text())
def test_any_text_gives_a_result_or_a_clear_error(lines, text):
    try:
        changes = parse_patch("\n".join(lines))
    except InputError as error:
        assert "names no file" in str(error)
    else:
        assert changes and all(change.path for change in changes)
        assert all(isinstance(change.result(text), str | None) for change in changes)


@settings(deadline=None)
@given(st.lists(lines), st.sampled_from(KINDS), names, st.lists(lines))
def test_nothing_around_a_header_hides_it(before, kind, name, after):
    assert name in paths(*before, f"*** {kind}: {name}", *after)
