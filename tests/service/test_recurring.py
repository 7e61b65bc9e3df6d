"""Guessing a batch's slots from the batches before it."""

import pytest

from tests.pipeline.rig import message, pipeline
from worker.service.recurring import RecurringSlots

KEYED = pipeline({"state": {"initial": "", "key": "${k}"}, "set": {"seen": "yes"}})


def missed_and_spare(batches, times=5):
    """Each batch gives the keys of each of its partitions, and each key comes so many times."""
    recurring, found = RecurringSlots(), []
    for batch in batches:
        messages = {
            ("in", number): [message([("k", str(key).encode())]) for key in keys] * times
            for number, keys in batch.items()
        }
        guess = recurring.guess(messages, sum(map(len, messages.values())))
        results = KEYED.run(messages, KEYED.chain.ledger({}.get), {})
        recurring.learn(results)
        found.append((len(results.ledger.keys() - guess), len(guess - results.ledger.keys())))
    return found


def in_turns(keys_of, *turns):
    return [{number: keys_of(number) for number in turn} for turn in turns]


def test_each_partitions_own_keys_are_known_after_one_round():
    turns = (0, 1), (2, 3), (1, 2), (1, 2), (3, 0), (2,)
    batches = in_turns(lambda number: range(10 * number, 10 * number + 10), *turns)
    assert missed_and_spare(batches) == [(20, 0), (20, 0), *[(0, 0)] * 4]


def test_keys_that_come_on_every_partition_are_known_for_one_not_seen_yet():
    batches = in_turns(lambda _: range(10), (0, 1), (2, 3), (4, 5), (0, 1), (1, 6), (7,))
    assert missed_and_spare(batches) == [(10, 0), (10, 0), *[(0, 0)] * 4]


@pytest.mark.parametrize("times", [5, 10])
@pytest.mark.parametrize("partitions", [1, 12])
def test_keys_that_change_slowly_are_followed(times, partitions):
    batches = [{n % partitions: range(2 * n, 2 * n + 100)} for n in range(100)]
    missed, spare = zip(*missed_and_spare(batches, times)[2:], strict=True)
    assert set(missed) == {2}
    assert max(spare) <= 500 // 4 - 98  # 500 records read at most 125 keys ahead, and use 98


def test_a_short_run_does_not_make_its_partitions_other_keys_forgotten():
    recurring = [{0: [*range(10)] * 2}, {0: [0], 1: [*range(10, 20)] * 2}, {0: range(10)}]
    assert missed_and_spare(recurring)[-1] == (0, 0)


def test_keys_that_do_not_recur_are_not_read_ahead():
    batches = [{0: range(n, n + 10)} for n in range(0, 50, 10)]
    assert missed_and_spare(batches, times=1) == [(10, 0)] * 5


def test_a_small_batch_does_not_read_all_that_a_large_one_did():
    assert missed_and_spare([{0: range(100)}, {0: range(2)}]) == [(100, 0), (2, 0)]
