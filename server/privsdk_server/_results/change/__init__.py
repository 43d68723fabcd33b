"""Studies of the levels `change` and `measures`. A day is the participant's own date, counted from 1970."""
