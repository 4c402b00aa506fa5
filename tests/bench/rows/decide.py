"""The policy fold, which bench-decide times."""

from bench.measure import Result, row


@row("decide", order=70)
def decide(bench):
    """a decision with 4,096 rules in each layer, beside one with 40"""
    machine = bench.new_machine()
    many, few = bench.interleave(9, lambda: float(machine.run("bench-decide", 4096).stdout),
                                 lambda: float(machine.run("bench-decide", 40).stdout))
    yield Result("A decision, 4,096 rules in each of four layers", many, "s", "40 in each", few,
                 at_most=3)
