"""Present an audit: for a privacy officer, for a README and for the terminal."""
