"""A case, and the settings that it may be built in."""

from __future__ import annotations

from dataclasses import dataclass, field
from random import Random

CAPACITY = 128 * 128
REALS = ["float", "double"]
Sizes = tuple[int, int, int]


@dataclass(frozen=True)
class Setting:
    name: str
    flags: str
    # Otherwise the object file is only inspected.
    runs: bool = False
    is_bare: bool = False
    # A pattern for instructions that the flags rule out.
    forbidden: str = ""

    @property
    def sanitizers(self) -> list[str]:
        return [flag for flag in self.flags.split() if flag.startswith("-fsanitize=")]


def bare(name: str, flags: str) -> Setting:
    return Setting(name, f"-ffreestanding {flags}", is_bare=True)


PLAIN = [
    Setting("plain", "", runs=True),
    Setting("native", "-march=native", runs=True),
    Setting("debug", "-g", runs=True),
]
SANITIZED = [
    Setting("address", "-fsanitize=address,undefined -fno-sanitize-recover=all", runs=True),
    Setting("thread", "-fsanitize=thread", runs=True),
    Setting("memory", "-fsanitize=memory", runs=True),
]
X86 = "--target=x86_64-linux-gnu"
HARDENED = [
    Setting("thunks", f"{X86} -fstack-protector-all -mfunction-return=thunk-extern",
            forbidden=r"\bretq?\b"),
    Setting("split-stack", f"{X86} -fsplit-stack"),
    Setting("narrow", f"{X86} -march=skylake-avx512 -mprefer-vector-width=256", forbidden="%zmm"),
    Setting("no-avx", f"{X86} -mno-avx", forbidden="%[yz]mm"),
]
BARE = [
    bare("freestanding", X86),
    bare("kernel", f"{X86} -mcmodel=kernel -fno-pic -mno-red-zone -mgeneral-regs-only"),
    bare("aarch64", "--target=aarch64-none-elf"),
    bare("cortex-m0", "--target=thumbv6m-none-eabi"),
    bare("rv32i", "--target=riscv32-none-elf -march=rv32i"),
    Setting("wasm", "--target=wasm32", is_bare=True),
    Setting("bpf", "--target=bpf -mcpu=v4", is_bare=True),
]
SETTINGS = [setting.name for setting in (*PLAIN, *SANITIZED, *HARDENED, *BARE)]


@dataclass
class Case:
    """A function step(cells, A, B, X, Y), where A is n x k, B k x n, and X and Y n x r."""

    element: str
    setting: Setting
    sizes: list[Sizes]
    # One size, which the source states.
    is_constant: bool
    # What was crossed, for the report.
    traits: list[str] = field(default_factory=list)
    source: str = ""
    suffix: str = ".cpp"
    flags: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    # The driver's letters.
    situations: str = "pa"
    allocates: bool = False
    # A function that must still be called.
    noinline: str = ""

    def describe(self) -> str:
        return ", ".join([*self.traits, "constant sizes" if self.is_constant else "run-time sizes"])

    def pick(self, rng: Random, *choices: str) -> str:
        self.traits.append(rng.choice(choices))
        return self.traits[-1]


def draw_sizes(rng: Random) -> list[Sizes]:
    """Return tiny, middling and low-rank sizes, all well under a million multiplications."""
    square = rng.randint(5, 40)
    return [
        (rng.randint(1, 7), rng.randint(1, 7), rng.randint(1, 7)),
        (square, square, square),
        (rng.randint(8, 40), rng.randint(8, 40), rng.choice((1, 1, 3))),
        (rng.randint(60, 120), rng.randint(2, 12), rng.choice((1, 1, 4))),
    ]


def begin_case(rng: Random, elements: list[str], settings: list[Setting],
               needs_option: bool = False) -> Case:
    sizes, is_constant = draw_sizes(rng), rng.random() < 0.35
    case = Case(rng.choice(elements), rng.choice(settings),
                [rng.choice(sizes)] if is_constant else sizes, is_constant)
    case.traits += [case.element, case.setting.name]
    case.flags = [case.pick(rng, "-O2", "-O2", "-O3"), *case.setting.flags.split()]
    others = ["reorder"] * 3 if needs_option else ["strict", "fast math"]
    permission = case.pick(rng, "strict", "reorder", *others)
    if permission == "fast math":
        case.flags.append("-ffast-math")
    if permission == "reorder":
        case.options += ["-chainfold-reorder", "-chainfold-reorder-calls"]
    return case


def allow_infinity(case: Case) -> None:
    if case.element in REALS and "strict" in case.traits:
        case.situations += "i"
