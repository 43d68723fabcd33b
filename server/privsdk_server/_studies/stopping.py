"""Leaving a study while what was sent stays. The other way to leave is `Withdrawals.withdraw`."""

import time

from privsdk_server._store.database import Database
from privsdk_server._store.schema import participants
from privsdk_server._store.trail import Actor, note
from privsdk_server._store.withdrawals import Withdrawals


def stop(database: Database, withdrawals: Withdrawals, study: str, participant: str, by: Actor) -> None:
    """It is final. Their link stays valid, so that they can still read their consent form, or withdraw."""
    with database.write(by) as connection:
        active = participants.update().filter_by(id=participant, stopped_at=None, withdrawn_at=None)
        if connection.execute(active.values(stopped_at=int(time.time()))).rowcount:
            note(connection, study, "stopped", participant, "what was sent is kept")
    # If the folder fails, they have stopped all the same, and the error makes their device try again.
    withdrawals.check()
    withdrawals.complete_folder()
