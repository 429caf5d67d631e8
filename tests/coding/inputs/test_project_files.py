"""Settings, events, test scripts and notes, as they are really saved."""

import json

import pytest

from seedfsm.errors import InputError
from tests.coding.inputs.forms import FORMS, NOT_UTF8, UTF8, UTF16
from tests.repo import BETTER, HOOK, TEST

LOCAL = ".claude/settings.local.json"
SETTINGS = '{\n  "env": {"PLACE": "café"},\n  "cleanupPeriodDays": "30"\n}\n'


@pytest.mark.parametrize("form", UTF8)
def test_init_keeps_the_users_settings(ungoverned, form):
    ungoverned.put(LOCAL, FORMS[form](SETTINGS))
    merged = json.loads((ungoverned.init().root / LOCAL).read_bytes())
    assert merged["hooks"]
    assert merged | json.loads(SETTINGS) == merged


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *((save(SETTINGS), "(?i)utf-8") for save in NOT_UTF8.values()),
        (b'{"env": {},\n}', "line [12]"),
        (b"// mine\n{}", "line 1"),
    ],
    ids=[*NOT_UTF8, "trailing comma", "comment"],
)
def test_init_leaves_unreadable_settings_alone(ungoverned, data, cause):
    ungoverned.put(LOCAL, data)
    with pytest.raises(InputError, match=cause) as refusal:
        ungoverned.init()
    assert LOCAL in str(refusal.value)
    assert (ungoverned.root / LOCAL).read_bytes() == data
    assert not (ungoverned.root / ".seedfsm").exists()


def test_saving_the_settings_again_is_no_breach_while_they_can_be_read(repo):
    clean = repo.text(LOCAL)
    for form, save in (UTF8 | UTF16).items():
        repo.put(LOCAL, save(clean))
        repo.after(command="./script")
        assert repo.status["breach"] == ([] if form in UTF8 else [LOCAL]), form


def write_event(repo):
    given = {"file_path": str(repo.root / "src/café.py"), "content": "x"}
    payload = repo.payload("PreToolUse", tool_name="Write", tool_input=given)
    return json.dumps(payload, indent=2, ensure_ascii=False) + "\n"


def test_an_event_gets_the_same_verdict_in_any_unicode_form(repo):
    event = write_event(repo)
    clean = repo.send(event.encode())
    assert "write.project src/café.py" in clean.reason
    for form, save in (UTF8 | UTF16).items():
        assert repo.send(save(event)) == clean, form


def test_an_event_that_cannot_be_read_is_refused_with_the_cause(repo):
    event = write_event(repo.go_to("execute"))
    assert not repo.send(event.encode()).denied
    assert "utf-8" in repo.send(FORMS["windows-1252"](event)).reason
    assert "'file_path'" in repo.send(event.replace("file_path", "File_Path").encode()).reason


@pytest.mark.parametrize(("form", "cause"), [("crlf", "CRLF"), ("bom", "byte-order mark")])
def test_a_failing_script_does_not_pass_because_bash_misreads_it(ungoverned, form, cause):
    ungoverned.put(TEST, FORMS[form]("set -e\nfalse\necho done\n"))
    repo = ungoverned.init()
    repo.unlock()
    repo.write(HOOK, BETTER)
    assert cause in repo.fire("close_lock").reason
    assert repo.status["lock"]


@pytest.mark.slow
def test_a_pytest_file_runs_with_bom_and_crlf(ungoverned):
    module = "def test_it():\n    assert len('café') == 4\n"
    (ungoverned.root / TEST).unlink()
    ungoverned.put(".claude/plugins/a/tests/test_it.py", FORMS["bom and crlf"](module))
    repo = ungoverned.init()
    repo.unlock()
    repo.write(HOOK, BETTER)
    assert repo.fire("close_lock")


def test_notes_read_like_clean_ones(repo):
    repo.go_to("verify")
    for form, save in (UTF8 | UTF16).items():
        repo.put(f"{form}/CLAUDE.md", save("[PENDING-JOB] café\n"))
    listed = repo.fire("advance").to_agent.splitlines()
    assert {f"{form}/CLAUDE.md: [PENDING-JOB] café" for form in UTF8 | UTF16} <= set(listed)


@pytest.mark.parametrize("form", ["bom and crlf", "utf-16-le"])
def test_a_history_is_handed_over_like_a_clean_one(repo, form):
    repo.put(".claude/plugins/a/docs/evolution.md", FORMS[form]("Born\nin a café.\n"))
    assert "evolution.md:\nBorn\nin a café." in repo.unlock().context
