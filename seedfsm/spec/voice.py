"""Loading the voice. No verdict depends on it, so whatever is wrong with it is only a warning."""

from collections.abc import Iterator

from attrs import evolve

from seedfsm.spec import sources
from seedfsm.spec.model import Voice
from seedfsm.spec.problems import Problem, SpecError, unknown
from seedfsm.spec.resolve import Resolver
from seedfsm.spec.resolved import Spec
from seedfsm.spec.sources import File

# The causes of a refusal that no spec declares.
BUILT_IN_CAUSES = (
    *("too_short", "too_long", "no_argument", "answers_filled_in", "from_subagent", "not_alone"),
    *("not_approved", "not_asked", "outdated", "not_the_agents", "split_the_call"),
    *("after_a_trigger", "overlapping", "no_such_job", "no_prefix"),
    *("wrong_role", "same_person", "no_name"),
)


def with_voice(spec: Spec, resolver: Resolver, files: list[File]) -> Spec:
    """A voice file that is broken is left out."""
    layers: sources.Layers = []
    voice, problems = Voice(), list[Problem]()
    for file in files:
        try:
            more = sources.with_side_file(layers, file, sources.VOICE)
            if more is not layers:
                voice, layers = sources.merge(more).structure(Voice), more
        except SpecError as error:
            problems += error.problems
    briefing, merged, own = resolver.briefing(voice), sources.merge(layers), files[-1]

    def is_own(problem: Problem) -> bool:
        """A spec may remove a guard, and still inherit the words for it."""
        origin = merged.origin(problem.key)
        return origin.is_bundled == own.is_bundled and origin.path.is_relative_to(own.path.parent)

    problems += merged.locate([*resolver.problems, *filter(is_own, _unheard(spec, voice))])
    return evolve(
        spec, voice=voice, briefing=briefing, voice_problems=tuple(dict.fromkeys(problems))
    )


def _unheard(spec: Spec, voice: Voice) -> Iterator[Problem]:
    """Keys whose words would never be said."""
    events = {key for e in spec.events.values() for key in (e.name, *e.row_keys)}
    events |= {name.partition(".")[0] for name in events}
    causes = {
        *BUILT_IN_CAUSES,
        *spec.domain.causes,
        *(spec.document.guards.keys() | spec.document.effects.keys()),
        *(spec.facts.keys() | spec.approvals.keys() | spec.document.interlocks.keys()),
        *(name for m in spec.machines.values() for name in (m.name, *m.variables)),
        *(check.name for row in spec.rows() for check in row.checks),
    }
    known = {"default", *events, *causes}
    for key in voice.refusals:
        event, _, cause = key.rpartition("/")
        if key not in known and not (event in events and cause in causes):
            near = [f"{event}/{each}" for each in causes] if event in events else known
            yield Problem(("refusals", key), unknown("event or cause", key, sorted(near)))
    for table, keys, kind, declared in [
        ("notices", voice.notices, "effect", spec.document.effects),
        ("cover", voice.cover, "question", spec.document.questions),
    ]:
        for key in keys.keys() - declared.keys():
            yield Problem((table, key), unknown(kind, key, declared))
