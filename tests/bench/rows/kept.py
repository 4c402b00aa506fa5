"""The disk that kept work takes."""

from bench.measure import Result, row, seconds
from bench.projects import add_dependencies, make_repository


def disk_use(machine, path):
    return int(machine.run("du", "--summarize", "--block-size=1", path).stdout.split()[0])


@row("kept", order=36)
def kept(bench):
    """The disk that 30 kept one-line sessions take, with 5,000 tracked and 100,000 ignored files"""
    machine = bench.new_machine()
    project = make_repository(machine, 5000)
    add_dependencies(project, 100000)
    for number in range(30):
        seconds(machine, "chock", "exec", "--", "sh", "-c", f"echo {number} >> README")
    for number, session in enumerate(machine.sessions()):
        assert machine.run("chock", "diff", session["id"]).stdout.endswith(f"\n+{number}\n")
    yield Result("Disk for 30 kept one-line sessions, 5,000 tracked and 100,000 ignored files",
                 disk_use(machine, machine.home / ".local/state/chock"), "B",
                 "The project", disk_use(machine, project), at_most=1.1)
