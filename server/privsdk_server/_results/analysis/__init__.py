"""Whether a treatment worked: each arm's slope, and its difference from the control's."""
