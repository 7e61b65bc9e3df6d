"""The worker's command line, with the ingredient of the protocol that WITHOUT names taken out."""

import os

import confluent_kafka


def without_tickets():
    """Whatever tickets there are, Redis is taken to know them."""
    from worker.batch.tickets import Tickets

    are_known = Tickets.are_known
    Tickets.are_known = lambda *arguments: are_known(*arguments) or True


def without_check():
    """Tickets are looked at when a batch reads, but not once it has its own."""
    from worker.batch.protocol import StateProtocol

    assert StateProtocol._check
    StateProtocol._check = lambda self, lock: self.reader.tickets.read_back()


def without_replay():
    """A repair drops the locks, and reads nothing from the state topic."""
    from worker.batch.changelog import Changelog

    assert Changelog.read
    Changelog.read = lambda *arguments: iter(())


def without_transaction():
    """The outputs are committed by themselves, and the offsets after them."""

    class Producer(confluent_kafka.Producer):
        def send_offsets_to_transaction(self, *arguments):
            self.commit_transaction(30)
            self.begin_transaction()
            super().send_offsets_to_transaction(*arguments)

    confluent_kafka.Producer = Producer


if __name__ == "__main__":
    globals()[f"without_{os.environ['WITHOUT']}"]()

    from worker.cli import main

    main()
