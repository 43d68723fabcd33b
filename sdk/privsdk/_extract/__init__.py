"""From windows of speech to vectors, their files and their assessment."""
