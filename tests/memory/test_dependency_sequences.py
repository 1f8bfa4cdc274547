"""After any operation, violations and suspensions equal those computed from the beliefs alone."""

import os
from contextlib import suppress
from datetime import timedelta
from itertools import product
from random import Random

import pytest

from beliefkit import InvalidInput, NotFound
from beliefkit.memory.maintenance.integrity import check_integrity
from beliefkit.memory.store import get_session_factory

ENTITIES, SOURCES = ("a", "b", "c"), ("s", "t")
VALUES = {"boss": ENTITIES, "mate": ENTITIES, "mail": ("x", "y"), "state": ("on", "off")}
FACTS = list(product(ENTITIES, VALUES))
SEED_COUNT = int(os.environ.get("BELIEFKIT_SEQUENCES", "1"))


def compute_violating_facts(values, resolve):
    """Apply the four constraints to `values`, which maps each fact to its believed value."""

    def follow(entity, key):
        return resolve(values[entity, key]) if (entity, key) in values else None

    violating = set()
    for entity in ENTITIES:
        if (entity, "mail") in values and any(
            other != entity and values.get((other, "mail")) == values[entity, "mail"] for other in ENTITIES
        ):
            violating.add((entity, "mail"))
        if follow(mate := follow(entity, "mate"), "mate") not in (None, entity):
            violating |= {(entity, "mate"), (mate, "mate")}
        boss = current = follow(entity, "boss")
        for _ in ENTITIES:
            violating |= {(entity, "boss")} if current == entity else set()
            current = follow(current, "boss")
        target = follow(boss, "mate")
        if values.get((entity, "state")) == "on" and values.get((target, "state")) == "off":
            violating |= {(entity, "state"), (entity, "boss"), (boss, "mate"), (target, "state")}
    return violating


class Operations:
    def __init__(self, store, clock, random, directory):
        self.store, self.clock, self.random, self.directory = store, clock, random, directory
        self.is_merged = False

    def resolve_entity(self, name):
        return "a" if self.is_merged and name == "b" else name

    def sample_claim(self):
        entity, key = self.random.choice(FACTS)
        value, source = self.random.choice(VALUES[key]), self.random.choice(SOURCES)
        return {"entity": entity, "key": key, "value": value, "source": source}

    def run_operation(self):
        store, random, claim = self.store, self.random, self.sample_claim()
        fact, later = (claim["entity"], claim["key"]), self.clock.now + timedelta(days=2)
        believed = [(belief.entity, belief.key) for belief in store.beliefs()]
        premises = random.sample(believed, min(len(believed), random.randint(1, 2)))
        operations = [
            *[lambda: store.write(**claim, confidence=random.randint(30, 100))] * 4,
            *[lambda: store.write(**claim, depends_on=premises)] * 5,
            lambda: store.write_many([self.sample_claim() for _ in range(3)]),
            lambda: store.write(**claim, **{random.choice(["valid_from", "valid_until"]): later}),
            lambda: store.write(**claim, force=True),
            lambda: store.deny(**claim),
            lambda: store.retract(*fact, claim["source"], ruling=random.random() < 0.3),
            lambda: store.reset(*fact),
            lambda: self.clock.advance(days=3),
            lambda: store.trust(claim["source"], random.choice([0, 0.9])),
            lambda: store.forget(
                *fact[: random.randint(1, 2)], source=random.choice([None, claim["source"]])
            ),
            lambda: store.undo(random.choice([0, *(record.number for record in store.imports())])),
            store.reconcile,
            self.import_claims,
            *[self.toggle_merge] * 2,
        ]
        with suppress(InvalidInput, NotFound):
            random.choice(operations)()

    def import_claims(self):
        rows = [",".join(self.sample_claim().values()) for _ in range(3)]
        (path := self.directory / "claims.csv").write_text("\n".join(["entity,key,value,source", *rows]))
        self.store.import_claims(path)

    def toggle_merge(self):
        self.store.unmerge("b") if self.is_merged else self.store.merge("a", "b")

    def assert_consistent(self):
        beliefs = {(belief.entity, belief.key): belief for belief in self.store.beliefs()}
        with get_session_factory(self.store)("read") as namespace:
            assert check_integrity(namespace).problems == []
            self.is_merged = namespace.has_aliases
        audit, values = self.store.audit(), {fact: belief.value for fact, belief in beliefs.items()}
        expected = compute_violating_facts(values, self.resolve_entity)
        assert {(f.entity, f.key) for violation in audit.violations for f in violation.facts} == expected
        suspended = {(claim.entity, claim.key, claim.source) for claim in audit.suspended}
        for fact, belief in beliefs.items():
            explanation = self.store.why(*fact)
            is_contested = fact in expected and belief.decided_by != "person"
            assert ("violates a constraint" in explanation.reason) <= is_contested <= belief.contested
            voters = {backing.source for value in explanation.values for backing in value.sources}
            for premise in explanation.premises:
                if (premise.conclusion.entity, premise.conclusion.key) == fact:
                    name = self.resolve_entity(premise.entity), premise.key
                    holds = (
                        premise.value and values.get(name) == premise.value and premise.status != "circular"
                    )
                    assert holds or ((*fact, premise.source) in suspended and premise.source not in voters)
                    if holds and voters == {premise.source} and belief.decided_by != "person":
                        assert belief.probability <= beliefs[name].probability


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_state_equals_that_computed_from_scratch(store, clock, tmp_path, db, seed):
    store.schema("boss", acyclic=True)
    store.schema("mate", inverse="mate")
    store.schema("mail", unique=True)
    store.constraint("rule", forbid=["state == 'on'", "state == 'off'"], path=["boss", "mate"])
    is_postgresql = db.startswith("postgresql")
    operations = Operations(store, clock, Random(f"{seed} {is_postgresql}"), tmp_path)
    store.write_many([operations.sample_claim() for _ in range(12)])
    for _ in range(8 if is_postgresql else 30):
        operations.run_operation()
        operations.assert_consistent()
