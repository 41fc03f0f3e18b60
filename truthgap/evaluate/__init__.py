"""A user's positions: pair, align, correct; compare, calibrate, plan."""
