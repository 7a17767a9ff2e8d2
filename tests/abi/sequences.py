"""Makes random calls with live, stale, forged and wrong-kind handles, and predicts the status of each.

Usage: python -m tests.abi.sequences SEED STEPS
"""

import random
import sys
from collections import Counter
from dataclasses import dataclass, field

from tests.abi.header import CONSTANTS, KINDS, ffi
from tests.abi.library import Library, model, request

OK, BAD_ARGUMENT, BAD_HANDLE, CLOSED, FLOAT32, INPUTS, SESSION = (
    CONSTANTS[f"FERRULE_{name}"]
    for name in ("OK", "BAD_ARGUMENT", "BAD_HANDLE", "CLOSED", "FLOAT32", "INPUTS", "SCOPE_SESSION")
)


@dataclass(eq=False)
class Memory:
    """A float32[1, 4] tensor whose elements are all `value`."""

    value: float


@dataclass
class Entry:
    kind: str
    # A blob's memory; a bound call's input and output; a future's result.
    memory: list[Memory] = field(default_factory=list)
    session: int = 0


class Machine:
    """Each `do_` method makes one call, and predicts its status and effect."""

    def __init__(self, seed: int) -> None:
        self.library = Library()
        self.random = random.Random(seed)
        self.live: dict[int, Entry] = {}
        self.stale = [0]
        self.adopted: dict[int, tuple[Memory, object]] = {}
        self.deleted: Counter[int] = Counter()
        self.deleter = ffi.callback(
            "ferrule_deleter", lambda key: self.deleted.update([int(ffi.cast("size_t", key))])
        )
        self.statuses: Counter[int] = Counter()

    def pick(self, kind: str) -> int:
        """A random handle, which most of the time is live and of this kind."""
        right = [handle for handle, entry in self.live.items() if entry.kind == kind]
        if right and self.random.random() < 0.75:
            return self.random.choice(right)
        other = self.random.choice([0, *self.live])
        near = other ^ 1 << self.random.randrange(64)
        return self.random.choice([other, near, self.random.choice(self.stale), self.random.getrandbits(64)])

    def is_live(self, handle: int, kind: str) -> bool:
        return handle in self.live and self.live[handle].kind == kind

    def attempt(
        self, name: str, uses: list[tuple[int, str]], *arguments: object, otherwise: int = OK
    ) -> bool:
        expected = otherwise if all(self.is_live(*use) for use in uses) else BAD_HANDLE
        status = self.library.status(name, *arguments)
        assert status == expected, f"{name}{uses} gave {status}, not {expected}: {self.library.message}"
        self.statuses[status] += 1
        return status == OK

    def create(self, kind: str, name: str, uses: list[tuple[int, str]], *arguments: object) -> Entry | None:
        """Calls a function that makes a handle, sometimes with a null output pointer."""
        if all(self.is_live(*use) for use in uses) and self.random.random() < 0.05:
            self.attempt(name, uses, *arguments, ffi.NULL, otherwise=BAD_ARGUMENT)
            return None
        out = ffi.new(f"ferrule_{kind} *")
        return self.add(out.id, kind) if self.attempt(name, uses, *arguments, out) else None

    def add(self, handle: int, kind: str) -> Entry:
        assert handle not in self.live and handle not in self.stale, "an id was given twice"
        return self.live.setdefault(handle, Entry(kind))

    def do_adopt(self) -> None:
        memory, key = Memory(self.random.randrange(100)), len(self.adopted) + 1
        data = ffi.new("float[4]", [memory.value] * 4)
        self.adopted[key] = memory, data
        context = ffi.cast("void *", key)
        if entry := self.create(
            "blob", "blob_adopt", [], FLOAT32, [1, 4], 2, data, 16, 0, self.deleter, context
        ):
            entry.memory = [memory]

    def do_retain_or_clone(self) -> None:
        blob, name = self.pick("blob"), self.random.choice(["blob_retain", "blob_clone"])
        if entry := self.create("blob", name, [(blob, "blob")], [blob]):
            source = self.live[blob].memory[0]
            entry.memory = [source if name == "blob_retain" else Memory(source.value)]

    def do_write(self) -> None:
        blob, value = self.pick("blob"), self.random.randrange(100)
        if self.attempt(
            "blob_write", [(blob, "blob")], [blob], 0, 4, FLOAT32, ffi.new("float[]", [value] * 4), 16
        ):
            self.live[blob].memory[0].value = value

    def do_read(self) -> None:
        blob, found = self.pick("blob"), ffi.new("float[4]")
        if self.attempt("blob_read", [(blob, "blob")], [blob], 0, 4, FLOAT32, found, 16):
            assert list(found) == [self.live[blob].memory[0].value] * 4

    def do_open(self) -> None:
        if sum(entry.kind == "session" for entry in self.live.values()) < 3:
            options = self.pick("options")
            uses = [(options, "options")] if options else []
            self.create("session", "session_open", uses, model("scale_2.onnx"), [options])

    def do_make_another_kind(self) -> None:
        session = self.pick("session")
        recipes = [
            ("options", "options_new", [], SESSION),
            ("run_options", "run_options_new", []),
            ("inbox", "inbox_new", []),
            ("transform", "transform_new", [], [0]),
            ("spec", "session_spec", [(session, "session")], [session], INPUTS, 0),
        ]
        self.create(*self.random.choice(recipes))

    def do_run(self) -> None:
        session, x, out = self.pick("session"), self.pick("blob"), ffi.new("ferrule_blob *")
        held = request(x)
        if self.attempt("session_run", [(session, "session"), (x, "blob")], [session], held[0], out, 1):
            self.add(out.id, "blob").memory = [Memory(2 * self.live[x].memory[0].value)]

    def do_submit(self) -> None:
        session, x = self.pick("session"), self.pick("blob")
        # A copy, because this test cannot predict when the queue releases an input.
        copy = self.library.get("blob_clone", [x]).id if self.is_live(x, "blob") else None
        held = request(copy or x)
        if entry := self.create(
            "future", "session_submit", [(session, "session"), (x, "blob")], [session], held[0]
        ):
            entry.memory = [Memory(2 * self.live[x].memory[0].value)]
            self.library.call("session_drain", [session], -1)
        self.library.call("blob_release", [copy or 0])

    def do_collect(self) -> None:
        future, out = self.pick("future"), ffi.new("ferrule_blob *")
        if self.attempt("future_outputs", [(future, "future")], [future], out, 1):
            self.add(out.id, "blob").memory = self.live[future].memory

    def do_bind(self) -> None:
        session, x, y = self.pick("session"), self.pick("blob"), self.pick("blob")
        uses = [(session, "session"), (x, "blob"), (y, "blob")]
        memory = [self.live[blob].memory[0] for blob in (x, y) if self.is_live(blob, "blob")]
        held = request(x)
        if len(memory) == 2 and memory[0] is memory[1]:
            self.attempt(
                "session_bind",
                uses,
                [session],
                held[0],
                [[y]],
                1,
                ffi.new("ferrule_call *"),
                otherwise=BAD_ARGUMENT,
            )
        elif entry := self.create("call", "session_bind", uses, [session], held[0], [[y]], 1):
            entry.memory, entry.session = memory, session

    def do_call(self) -> None:
        call = self.pick("call")
        entry = self.live.get(call, Entry("none"))
        if self.attempt(
            "call_run", [(call, "call")], [call], otherwise=OK if entry.session in self.live else CLOSED
        ):
            entry.memory[1].value = float(ffi.cast("float", 2 * entry.memory[0].value))

    def release(self, handle: int, kind: str) -> None:
        if self.attempt(f"{kind}_release", [(handle, kind)] if handle else [], [handle]) and handle:
            del self.live[handle]
            self.stale.append(handle)

    def do_release(self) -> None:
        for _ in range(1 + len(self.live) // 10):
            kind = self.random.choice([*KINDS, *(entry.kind for entry in self.live.values())])
            self.release(self.pick(kind), kind)

    def check(self) -> None:
        assert self.library.counters()[0] == len(self.live)
        in_use = {memory for entry in self.live.values() for memory in entry.memory}
        unused = {key: 1 for key, (memory, _) in self.adopted.items() if memory not in in_use}
        assert self.deleted == unused, "each deleter runs once, when its memory is no longer used"


def main(seed: int, steps: int) -> None:
    machine = Machine(seed)
    actions = [getattr(machine, name) for name in dir(machine) if name.startswith("do_")]
    for _ in range(steps):
        machine.random.choice(actions)()
        machine.check()
    for handle, entry in list(machine.live.items()):
        machine.release(handle, entry.kind)
    machine.check()
    assert set(machine.statuses) == {OK, BAD_ARGUMENT, BAD_HANDLE, CLOSED}
    print(f"{machine.statuses.total()} calls agree with the model")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
