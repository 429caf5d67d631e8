import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedfsm.core.text import count_words, listing, one_line, printable, shorten
from seedfsm.engine.proposals import MAX_NAME, Proposal, compose, parse_question, title


@pytest.mark.parametrize(
    "head",
    [
        "[PLUGIN-LOCK] my_plugin",
        "[plugin-lock] my_plugin",
        " \t\n[Plugin-Lock]   my_plugin",
        "\ufeff\u00a0[PLUGIN-LOCK] my_plugin",
        "\u2003[PLUGIN-LOCK] my_plugin",
        "## [PLUGIN-LOCK]: my_plugin:",
        "**[PLUGIN-LOCK]** my_plugin",
        "_[PLUGIN-LOCK]_ my_plugin",
        "`[PLUGIN-LOCK]` my_plugin",
        "**[PLUGIN-LOCK] my_plugin**",
        "**[PLUGIN-LOCK] my_plugin:**",
        "__[PLUGIN-LOCK] my_plugin__",
        "[PLUGIN-LOCK] **my_plugin**",
        "[PLUGIN-LOCK] `my_plugin`",
        "[PLUGIN-LOCK]`my_plugin`",
        "[PLUGIN-LOCK] 'my_plugin'",
        '[PLUGIN-LOCK] "my_plugin"',
        "[PLUGIN-LOCK] “my_plugin”",
        "**[PLUGIN-LOCK] `my_plugin`**",
    ],
)
@pytest.mark.parametrize("gap", [" ", "\n", "\r\n\r\n"])
def test_dress_around_the_prefix_and_the_name_does_not_matter(seed, head, gap):
    proposal = parse_question(seed, f"{head}{gap}three more words")
    assert proposal == Proposal("unlock_plugin", "my_plugin", 3)


@pytest.mark.parametrize(
    ("text", "proposal"),
    [
        ("[GMODE] two words", ("enter_gmode", None, 2)),
        ("[JOB-APPROVE-PLUGIN]", ("approve_plugin", None, 0)),
        ("[JOB-COMPLETE] - * done", ("complete_job", None, 1)),
        ("[JOB-APPROVE-CREATION] Mend the café\nwhy", ("approve_creation", "Mend the café", 1)),
        ("[JOB-APPROVE-CREATION] mend and why", ("approve_creation", "mend", 2)),
        ('[JOB-APPROVE-CREATION] "Mend it" why', ("approve_creation", "Mend it", 1)),
        ("[TEST-LOCK] `tests/test a.py` why", ("unlock_test", "tests/test a.py", 1)),
        ("**[TEST-LOCK]** tests/__init__.py why", ("unlock_test", "tests/__init__.py", 1)),
        ("_[PLUGIN-LOCK]_ odd_ why", ("unlock_plugin", "odd_", 1)),
        ("[PLUGIN-LOCK]\nwhy", ("unlock_plugin", None, 1)),
        ("[PLUGIN-LOCK] ../x", ("unlock_plugin", "../x", 0)),
    ],
)
def test_each_question_gives_its_trigger_argument_and_length(seed, text, proposal):
    assert parse_question(seed, text) == Proposal(*proposal)


@pytest.mark.parametrize("text", ["", "Which one?", "May I [GMODE]?", "[GMODE", "[OTHER] a"])
def test_other_questions_are_left_alone(seed, text):
    assert parse_question(seed, text) is None


@pytest.mark.parametrize(
    "sentence", ["我需要修改这个插件", "プラグインを直します", "ฉันต้องแก้ไขปลั๊กอิน"]
)
def test_a_script_without_spaces_can_meet_the_floor(seed, sentence):
    assert parse_question(seed, "[GMODE] " + sentence * 2).words < 100
    assert parse_question(seed, "[GMODE] " + sentence * 12).words >= 100


def test_padding_is_not_words():
    assert count_words("- " * 200 + "… ___ \u200b") == 0
    assert count_words("déjà vu, 2 fois") == 4


def test_a_title_is_one_short_line():
    assert title("\n  Fix it \r\nand more") == "Fix it"
    assert title("x" * 10**6) == "x" * (MAX_NAME - 1) + "…"
    assert shorten("abc", 3) == "abc"


def test_a_long_list_is_cut_short():
    assert listing(["a\n", "b"], most=2) == "a\\n, b"
    assert listing("abcde", most=2) == "a, b and 3 more"


def test_control_codes_are_spelled_out():
    assert one_line("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
    assert printable("a\x07\r\n\tb") == "a\\x07\n        b"


pieces = st.sampled_from(["[PLUGIN-LOCK]", "[JOB-APPROVE-CREATION]", "[gmode]", *"*_`'\" \n:a"])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(pieces | st.text(st.characters(), max_size=3), max_size=12).map("".join))
def test_any_text_is_a_proposal_or_none(seed, text):
    if proposal := parse_question(seed, text):
        assert seed.document.questions[proposal.trigger].prefix.casefold() in text.casefold()
        assert proposal.argument != "" and "\n" not in (proposal.argument or "")
        assert 0 <= proposal.words <= len(text)


def test_a_question_can_be_named_by_its_prefix(seed):
    assert compose(seed, "[PLUGIN-LOCK]", "a", "So.") == compose(seed, "unlock_plugin", "a", "So.")
