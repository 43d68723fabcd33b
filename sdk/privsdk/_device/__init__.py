"""The device's side of a study: listening, the privacy ledger, the queue and the upload."""
