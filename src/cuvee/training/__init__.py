"""Training. Start at `pipeline.py`, which uses each type of member only through `Learner` and `Member`."""
