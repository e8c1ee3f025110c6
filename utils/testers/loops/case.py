"""What a generator hands to the tester."""

from dataclasses import dataclass


@dataclass
class Case:
    source: str
    products: int
    is_near_miss: bool = False


@dataclass
class Batch:
    """One program, which prints a line for each run of each case."""

    compiler: str
    suffix: str
    flags: list[str]
    head: str
    cases: list[Case]
    tail: str

    def text(self) -> str:
        parts = [f'#line 1 "case{index}"\n{case.source}' for index, case in enumerate(self.cases)]
        return "\n".join([self.head, *parts, '#line 1 "driver"', self.tail])
