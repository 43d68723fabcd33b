"""The researcher's pages. They are rendered on the server, and load nothing from another site."""
