"""Rankings and groups, against sorting from scratch."""

import random

import pytest

from capsched.model.ranking import Group, Ranked, Ranking


def key(item):
    return item.tier, item.load, item.custom, item.serial


def shuffle_key(item, dice):
    item.tier, item.load = dice.randrange(2), dice.randrange(3) / 2
    item.custom = (dice.randrange(2),)


@pytest.mark.parametrize("seed", range(5))
def test_a_ranking_stays_sorted_as_items_come_and_go(seed):
    dice, ranking, listed = random.Random(seed), Ranking(), []
    items = [Ranked(serial) for serial in range(20)]
    for item in dice.choices(items, k=200):
        if item in listed:
            ranking.remove(item)
            listed.remove(item)
        else:
            shuffle_key(item, dice)
            ranking.add(item)
            listed = sorted([*listed, item], key=key)
        assert ranking.items == listed


@pytest.mark.parametrize("seed", range(5))
def test_the_heads_are_the_first_of_each_lane_that_is_not_parked(seed):
    dice, heads, parked = random.Random(seed), Ranking(), set()
    members = {Group(heads): [] for _ in range(4)}
    homes = [(Ranked(serial), dice.choice(list(members))) for serial in range(16)]
    for item, group in dice.choices(homes, k=300):
        roll = dice.random()
        if roll < 0.15:
            group.park()
            parked.add(group)
        elif roll < 0.4:
            group.unpark()
            parked.discard(group)
        elif item in members[group]:
            group.remove(item)
            members[group].remove(item)
        else:
            shuffle_key(item, dice)
            group.add(item)
            members[group].append(item)
        first = [min(own, key=key) for each, own in members.items() if own and each not in parked]
        assert heads.items == sorted(first, key=key)
