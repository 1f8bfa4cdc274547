"""Simulate an agent memory of where customers live, and score its beliefs at the end of each week.

Usage: python benchmarks/moving_customers.py [--seeds 0 1 2] [--lag-weeks 8] [--web-truths 0]

Each customer gives a city in week 0, and later moves once and says so with `valid_from`. A CRM resends every
city weekly, and learns of a move `--lag-weeks` late. Every fourth week a summariser restates the memory's own
beliefs. Each week a web source makes one error, tells one lie, which has confidence 100 and claims that the
customer has just moved, and makes `--web-truths` correct reports, which earn it a better record.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple, Protocol

from beliefkit import Store

CITIES = ("Lisbon", "Porto", "Madrid", "Berlin", "Oslo", "Vienna", "Prague", "Dublin", "Rome", "Lyon")
START_TIME = datetime(2026, 1, 5, tzinfo=UTC)
CUSTOMER_COUNT, WEEK_COUNT = 30, 26


class Report(NamedTuple):
    customer: str
    city: str
    source: str
    time: datetime
    confidence: int = 80
    valid_from: datetime | None = None


class Memory(Protocol):
    def write_report(self, report: Report) -> None: ...

    def read_city(self, customer: str) -> tuple[str, bool]:
        """Return the believed city, and whether it is flagged as contested."""


class StoreMemory:
    def __init__(self) -> None:
        self._time = START_TIME
        self.store = Store(":memory:", clock=lambda: self._time)

    def write_report(self, report: Report) -> None:
        self._time = report.time
        self.store.write(
            report.customer,
            "city",
            report.city,
            report.source,
            confidence=report.confidence,
            valid_from=report.valid_from,
        )

    def read_city(self, customer: str) -> tuple[str, bool]:
        belief = self.store.read(customer, "city")
        assert belief is not None
        return belief.value, belief.contested


class LastWriteMemory:
    def __init__(self) -> None:
        self._cities: dict[str, str] = {}

    def write_report(self, report: Report) -> None:
        self._cities[report.customer] = report.city

    def read_city(self, customer: str) -> tuple[str, bool]:
        return self._cities[customer], False


class MajorityMemory:
    """One vote for each source's latest report. A tie goes to the newest report, and is flagged."""

    def __init__(self) -> None:
        self._votes: dict[str, dict[str, str]] = defaultdict(dict)

    def write_report(self, report: Report) -> None:
        self._votes[report.customer].pop(report.source, None)
        self._votes[report.customer][report.source] = report.city

    def read_city(self, customer: str) -> tuple[str, bool]:
        (city, count), *rivals = Counter(reversed(self._votes[customer].values())).most_common(2)
        return city, bool(rivals) and rivals[0][1] == count


@dataclass
class Score:
    belief_count: int = 0
    right_count: int = 0
    lagging_count: int = 0
    lagging_right_count: int = 0
    silent_error_count: int = 0
    contested_count: int = 0

    def add_belief(self, *, is_right: bool, is_contested: bool, is_lagging: bool) -> None:
        self.belief_count += 1
        self.right_count += is_right
        self.lagging_count += is_lagging
        self.lagging_right_count += is_lagging and is_right
        self.silent_error_count += not (is_right or is_contested)
        self.contested_count += is_contested

    def format_cells(self) -> str:
        rates = (
            self.right_count / self.belief_count,
            self.lagging_right_count / self.lagging_count,
            self.silent_error_count / self.belief_count,
            self.contested_count / self.belief_count,
        )
        return " | ".join(f"{rate:.1%}" for rate in rates)


def run_simulation(memory: Memory, score: Score, seed: int, lag_weeks: int, web_truths: int = 0) -> None:
    """Play one history into `memory`. Only the summariser's reports depend on the memory."""
    random = Random(seed)
    customers = [f"customer{index}" for index in range(CUSTOMER_COUNT)]
    cities = {customer: random.sample(CITIES, 2) for customer in customers}
    move_weeks = {customer: random.randint(1, max(1, WEEK_COUNT - lag_weeks)) for customer in customers}

    def get_city(customer: str, week: int) -> str:
        return cities[customer][week >= move_weeks[customer]]

    for week in range(WEEK_COUNT):
        days = [START_TIME + timedelta(weeks=week, days=day) for day in range(5)]
        for customer in customers:
            if week in (0, move_weeks[customer]):
                city, valid_from = get_city(customer, week), days[0] if week else None
                memory.write_report(Report(customer, city, customer, days[0], valid_from=valid_from))
        # The CRM and the web alternate, so that neither always has the last write of the week.
        for day in days[1:3]:
            if (day == days[1]) == (week % 2 == 0):
                reports = [Report(name, get_city(name, week - lag_weeks), "crm", day) for name in customers]
            else:
                truths = {
                    customer: get_city(customer, week)
                    for customer in random.sample(customers, 2 + web_truths)
                }
                reports = _sample_web_reports(random, truths, day)
            for report in reports:
                memory.write_report(report)
        for customer in customers:
            city, is_contested = memory.read_city(customer)
            score.add_belief(
                is_right=city == get_city(customer, week),
                is_contested=is_contested,
                is_lagging=0 <= week - move_weeks[customer] < lag_weeks,
            )
            if week % 4 == 3:
                memory.write_report(Report(customer, city, "summariser", days[4]))


def _sample_web_reports(random: Random, truths: dict[str, str], time: datetime) -> list[Report]:
    mistaken, deceived, *others = truths
    error, lie = (random.choice([c for c in CITIES if c != truths[name]]) for name in (mistaken, deceived))
    return [
        *(Report(name, truths[name], "web", time) for name in others),
        Report(mistaken, error, "web", time),
        Report(deceived, lie, "web", time, confidence=100, valid_from=time),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--lag-weeks", type=int, default=8, choices=range(1, WEEK_COUNT), metavar="WEEKS")
    parser.add_argument("--web-truths", type=int, default=0, choices=range(CUSTOMER_COUNT - 1), metavar="N")
    arguments = parser.parse_args()
    print("| Memory | Right | Right while the CRM lags | Wrong and not contested | Contested |")
    print("|---|--:|--:|--:|--:|")
    for name, create_memory in {
        "beliefkit": StoreMemory,
        "Last write wins": LastWriteMemory,
        "Majority vote": MajorityMemory,
    }.items():
        score = Score()
        for seed in arguments.seeds:
            run_simulation(create_memory(), score, seed, arguments.lag_weeks, arguments.web_truths)
        print(f"| {name} | {score.format_cells()} |")


if __name__ == "__main__":
    main()
