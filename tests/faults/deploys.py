"""A fault run with a deploy through the collector, which the faults cut, and which is itself killed and run again."""

from dataclasses import replace
from random import Random
from unittest.mock import patch

from swinggate.outputs.receiver import RELEASES
from swinggate.startup.trial import ACTIVE
from swinggate_common.errors import Failure
from swinggate_host.collector.relay import Relay
from swinggate_host.deploy import remote, simulated
from swinggate_sim.faults.schedule import Kind
from tests.faults.harness import USUAL_STALL, Run
from tests.faults.rigs import Setup, Tank
from tests.faults.truth import require

LIMIT = 8  # seconds, of a trial
PAUSE = 0.05  # between questions
KILL_ODDS = 0.004  # at each, while there are faults
LONGEST = 150  # after the last fault


def deployed_tank(seed):
    setup = Setup.of(seed)
    return Tank(replace(setup, line="pico") if setup.line == "one way" else setup)


def small_release(plan, architecture=""):
    """It stands in for the compiler's, which would take most of a run's time."""
    return {"plan.mpy": plan.digest.encode() * 100, "swinggate/boot.mpy": Random(0).randbytes(1000)}


class DeployRun(Run):
    """The deploy gives the tank its other signals."""

    def __init__(self, schedule, rig, path):
        faults = tuple(fault for fault in schedule.faults if fault.kind != Kind.REDEPLOYED)
        super().__init__(replace(schedule, faults=faults), rig, path)
        self.chance = Random(f"deploy {schedule.seed}")
        self.ask_at = max(0, self.chance.choice([fault.start for fault in faults] or [0]) - self.chance.uniform(0, 9))
        self.steps = self.question = self.outcome = self.relay = None
        self.setbacks = []
        self.new = Tank(replace(rig.setup, revised=not rig.setup.revised)).plan
        simulated.accept_deploys(self.board, rig.plan, lambda: self.new)
        source_of = self.board.source_of

        def booting(compiled):
            source, plugins = source_of(compiled)
            if source != rig.plan.source:
                rig.revise()
            return source, plugins

        self.board.source_of = booting

    def play(self):
        with (
            patch.object(remote, "release_files", small_release),
            patch.object(simulated, "release_files", small_release),
        ):
            return super().play()

    def _tap(self):
        super()._tap()
        board, gateway, after_stall = self.board, self.board.gateway, self.board.gateway.after_stall

        def timed():
            """Only a flash write that is long excuses an input."""
            if (lasted := gateway.clock.since_read() / 1e6) > USUAL_STALL:
                self.truth.upsets.append((board.seconds - lasted, board.seconds))
            after_stall()

        gateway.after_stall = timed

    def _settle(self):
        give_up = self.board.seconds + LONGEST
        while not self.outcome:
            self._advance()
            require(self.board.seconds < give_up, "the deploy has not ended, long after the last fault")
        folder = f"{RELEASES}/{self.board.files[ACTIVE].split()[0]}/"
        files = {at.removeprefix(folder): self.board.files.read_bytes(at) for at in self.board.files if folder in at}
        require(files == small_release(self.new) and self.rig.plan is self.new, "the board runs another release")
        super()._settle()

    def _advance(self, seconds=None):
        board, before = self.board, self.board.seconds
        super()._advance(seconds)
        commands, sensor = self.taps.link.commands, board.gateway.router.adapters[0]
        if not sensor.running and (commands.receiver or commands.is_on_trial):
            self.truth.upsets.append((before, board.seconds + PAUSE))
        if board._cause_of_reset:
            is_kept = commands.is_on_trial or self.taps.link.spool or not self.taps.link.queue.frames
            require(is_kept, "it restarted for a trial with data that nothing kept")
            self.taps.boot.ended_in_order = True
            self._cut_power(0)
        if not self.outcome and board.seconds - self.skipped >= self.ask_at:
            self.ask_at = board.seconds - self.skipped + PAUSE
            self._ask()
        self.is_busy |= bool(self.steps)

    def _ask(self):
        if not self.steps or ((self.waiting or self.active) and self.chance.random() < KILL_ODDS):
            self.setbacks += ["deploys: killed"] if self.steps else []
            deploy = remote.RemoteDeploy(self.new, {}, None, LIMIT, lambda: self.board.seconds, self.chance)
            self.steps = deploy.steps()
            self.question = next(self.steps)
        if self.collector and (not self.relay or self.relay.collector is not self.collector):
            self.relay = Relay(self.collector)
        try:
            self.question = self.steps.send(self.relay.answer(self.question) if self.collector else None)
        except Failure as failure:
            self.setbacks.append(f"deploys: {str(failure).partition('.')[0]}")
            self.steps = None
        except StopIteration as end:
            self.steps, self.outcome = None, end.value
