"""One importer for each layout. Its `read` yields each `Row` of a folder, and what it `Skipped`."""
