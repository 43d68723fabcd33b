"""The device's side of a study: records, the privacy ledger, the queue and the upload."""
