"""One module for each question: it picks the recordings, runs the attackers and yields what they found."""
