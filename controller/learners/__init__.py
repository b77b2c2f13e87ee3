"""One file for each learner. See `Learner`."""
