"""What every part stands on: audio, model folders, records, tables, files and errors."""
