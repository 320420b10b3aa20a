"""The order of work in the training and prediction queues, most urgent first."""

IN_VIEW = 20  # the few regions that somebody is looking at
TRAINING = 10
OPEN = 8  # the rest of a slide that somebody has open
JUDGING = OUTSIDE = 5
KEPT = 2  # for a study
SCREENING = 1  # the promoted version on slides without a label
BACKGROUND = 0
