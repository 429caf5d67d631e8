"""A real `Governor` whose world does what a reader chose on the review page."""

from attrs import evolve, frozen

from seedfsm.engine.events import Act, Ask, Call, Fire, Result, Signal
from seedfsm.engine.governor import Governor
from seedfsm.engine.proposals import compose
from seedfsm.engine.runtime import Attempt, Runtime


@frozen
class Permit(Act):
    name: str


class Scripted(Runtime):
    """Facts and the ends of work come from the page. An option is what one button stands for."""

    def __init__(self, spec):
        super().__init__(evolve(spec, computed={}, memory={}))
        kinds = spec.document.effects
        self.actions = {name: lambda _: None for name in kinds if kinds[name] == "action"}
        self.work = {name: self._end_work for name in kinds if kinds[name] == "work"}
        self.values, self.endings, self.clock = {}, [], [0]

    def fact(self, context, name):
        """The page leaves out the facts that decide nothing, such as those of a caution."""
        usual = {"bool": False, "count": 0}.get(context.spec.facts[name].kind)
        return self.values.get(name, usual)

    def argument(self, context, fact, text):
        return {fact: self.values.get(fact)}, text

    def needs(self, context):
        return [Attempt(context.event.name)] if isinstance(context.event, Permit) else []

    def _end_work(self, context):
        ending = self.endings.pop(0)
        self.values.update(ending["facts"])
        return ending["event"]


class Player:
    def __init__(self, spec):
        self.spec, self.world = spec, Scripted(spec)
        self.governor = Governor(self.world, clock=lambda: self.world.clock[0])

    def check(self, option):
        return self.governor.check(self._event(option))

    def play(self, option, endings):
        """Sees an option through, with the operator approving all that it asks for."""
        governor, declared = self.governor, self.spec.events[option["event"]]
        event = self._event(option)
        self.world.endings[:] = endings
        verdict = governor.handle(event)
        for _ in range(len(self.spec.approvals) + 1):
            if (request := verdict.request) is None:
                break
            for person in range(request.people):
                verdict = governor.resolve(
                    request.id, request.approve, f"p{person}", request.role or ()
                )
            if declared.kind == "call":
                verdict = governor.handle(event)
        assert verdict.request is None, verdict
        assert self.world.endings == [], verdict
        return governor.state

    def _event(self, option):
        declared, facts = self.spec.events[option["event"]], option["facts"]
        self.world.values.clear()
        self.world.values.update(facts)
        who = {"session": facts.get("session", "s1"), "subagent": False}
        argument = option.get("job") or (declared.arg and "anything")
        tool = declared.name.partition(".")[2]
        match declared.kind, declared.by:
            case "permit", _:
                return Permit(declared.name, **who)
            case "call", _:
                return Call(tool, {}, **who)
            case "result", _:
                return Result("", call=Call(tool, {}), **who)
            case "question", _:
                return Ask(compose(self.spec, declared.name, argument, ""), by_host=True, **who)
            case _, "agent":
                return Fire(declared.name, argument, **who)
        return Signal(declared.name, job=option.get("job"), **who)
